// Makes the calls of a recorded trace, from standard input, and answers each as the real driver
// did. Run in a share, it prints what the guard in between made of them.

#include <algorithm>
#include <iostream>
#include <span>

#include "core/json.h"
#include "programs/guard/rm_api.h"
#include "tests/guard/fake_driver.h"

namespace tranche::test {
namespace {

/// Returns whether the call reached the driver.
template <typename Call, typename Answer>
bool make(Call& call, Answer answer) {
  bool reached = false;
  driver() = [&](void* /*argument*/) {
    reached = true;
    answer();
  };
  ioctl(driver_fd, rm::request_of<Call>, &call);
  return reached;
}

class Replay {
 public:
  Replay() {
    step({{"op", "rm_alloc"}, {"client", 1}, {"parent", 1}, {"handle", 2}, {"class", 0x80}});
    step({{"op", "rm_alloc"}, {"client", 1}, {"parent", 2}, {"handle", 3}, {"class", 0x2080}});
  }

  void step(const Json& line) {
    const auto& op = line.at("op");
    if (op == "rm_alloc" && !allocate(line)) ++wrongly_refused_;
    if (op == "rm_alloc" && line.at("class") == rm::class_video_memory) last_memory_ = line;
    if (op == "refused") {
      auto request = last_memory_;
      request.update({{"handle", 4}, {"size_in", line.at("size")}, {"size_out", line.at("size")}});
      ++(allocate(request) ? wrongly_granted_ : refusals_);
    }
    if (op == "rm_free") {
      rm::Free call{line.at("client"), line.at("parent"), line.at("handle"), 0};
      make(call, [] {});
    }
    if (op == "fb_info") {
      for (const auto& [index, kib] :
           ask(line.at("client"), line.at("object"), line.at("entries"))) {
        if (index == rm::index_total_ram) largest_total_kib_ = std::max(largest_total_kib_, kib);
      }
    }
    peak_kib_ = std::max(peak_kib_, charged_kib());
  }

  [[nodiscard]] Json result() const {
    return {{"peak_mib", peak_kib_ / 1024},
            {"end_mib", charged_kib() / 1024},
            {"refusals", refusals_},
            {"wrongly_refused", wrongly_refused_},
            {"wrongly_granted", wrongly_granted_},
            {"card_reads_mib", largest_total_kib_ / 1024}};
  }

 private:
  using Entries = std::vector<std::pair<std::uint32_t, std::uint32_t>>;

  static bool allocate(const Json& line) {
    rm::DeviceParameters device{line.value("device_id", 0U)};
    rm::MemoryParameters memory{};
    memory.flags = line.value("flags", 0U);
    memory.attributes = line.value("attr", 0U);
    memory.size = line.value("size_in", std::uint64_t{0});
    rm::Alloc call{};
    call.object = {line.at("client"), line.at("parent"), line.at("handle"), line.at("class"),
                   &memory};
    if (call.object.object_class == rm::class_device) call.object.parameters = &device;
    const bool reached = make(call, [&] { memory.size = line.value("size_out", memory.size); });
    return reached || call.status != rm::status_no_memory;
  }

  static Entries ask(rm::Handle client, rm::Handle object, Entries answers) {
    rm::FrameBufferInfo info{static_cast<std::uint32_t>(answers.size()), {}};
    rm::Control call{client, object, rm::FrameBufferInfo::command, 0, &info, sizeof info, 0};
    make(call, [&] {
      for (std::size_t i = 0; i < answers.size(); ++i)
        info.entries.at(i) = {answers[i].first, answers[i].second};
    });
    for (std::size_t i = 0; i < answers.size(); ++i) answers[i].second = info.entries.at(i).kib;
    return answers;
  }

  /// The driver says that all of a huge card is free, so any shortfall is the guard's tally.
  static std::uint32_t charged_kib() {
    const auto read = ask(1, 3, {{rm::index_heap, ~0U}, {rm::index_heap_free, ~0U}});
    return read[0].second - read[1].second;
  }

  Json last_memory_ = Json::object();
  std::uint32_t peak_kib_ = 0;
  std::uint32_t largest_total_kib_ = 0;
  int refusals_ = 0;
  int wrongly_refused_ = 0;
  int wrongly_granted_ = 0;
};

}  // namespace
}  // namespace tranche::test

int main() try {
  tranche::test::Replay replay;
  for (std::string line; std::getline(std::cin, line);) replay.step(tranche::parse_json(line));
  std::cout << tranche::to_text(replay.result()) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
