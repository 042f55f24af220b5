#include "programs/simdriver/mig.h"

#include <fcntl.h>
#include <unistd.h>

#include "programs/simdriver/kernel.h"

namespace tranche::sim {
namespace {

std::string file_of(std::uint32_t card) {
  return home() + "/state/mig/" + std::to_string(card);
}

}  // namespace

MigState mig_state(std::uint32_t card) {
  MigState state{};
  const int fd = open(file_of(card).c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return state;
  if (read(fd, &state, sizeof state) != sizeof state) state = {};
  close(fd);
  return state;
}

bool store_mig_state(std::uint32_t card, const MigState& state) {
  const auto draft = file_of(card) + ".new";
  const int fd = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  if (fd < 0) return false;
  const bool written = write(fd, &state, sizeof state) == sizeof state;
  close(fd);
  return written && rename(draft.c_str(), file_of(card).c_str()) == 0;
}

const Profile& profile_of(std::uint32_t card, std::uint32_t instance) {
  return machine().cards.at(card).profiles.at(mig_state(card).instances.at(instance).profile);
}

std::vector<std::uint32_t> visible_instances(std::uint32_t card) {
  const auto state = mig_state(card);
  std::vector<std::uint32_t> visible;
  for (std::uint32_t id = 0; id < instance_ids; ++id) {
    const auto first = capability_of(machine().cards.at(card).minor, id);
    const auto may_open = [](std::uint32_t minor) {
      return can_open_node("nvidia-caps/nvidia-cap" + std::to_string(minor));
    };
    if (state.instances.at(id).has_compute && may_open(first) && may_open(first + 1)) {
      visible.push_back(id);
    }
  }
  return visible;
}

std::optional<std::uint32_t> own_instance(std::uint32_t card) {
  if (!mig_state(card).on) return 0;
  const auto visible = visible_instances(card);
  if (visible.empty()) return std::nullopt;
  return visible.front();
}

}  // namespace tranche::sim
