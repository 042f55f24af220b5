// Seeded random walks over all that can be done to instances and flexible GPUs, beside jobs.

#include <algorithm>
#include <random>

#include "control/instances/gpu_commands.h"
#include "control/instances/instance_commands.h"
#include "control/instances/resize.h"
#include "control/round/controller.h"
#include "core/text.h"
#include "os/process.h"
#include "tests/unit/lab.h"
#include "tests/unit/machine.h"

namespace tranche::test {
namespace {

using control::Draft;
using Verdict = std::string_view;

constexpr int cards_of_a_model = 3;

/// The rules for whole cards, written a second time and as plainly as can be.
struct Reference {
  struct Gpu {
    std::string model;
    std::string state = "allocated";
    std::string vm;
    bool goes = false;
  };
  struct Vm {
    Size size;
    bool running = false;
  };

  [[nodiscard]] int free_of(const std::string& model) const {
    return cards_of_a_model - firm.at(model) -
           static_cast<int>(
               std::ranges::count(gpus, model, [](const auto& each) { return each.second.model; }));
  }

  Verdict attach(const std::string& id, const std::string& vm) {
    auto& gpu = gpus.at(id);
    if (gpu.state == "attached" || (!gpu.vm.empty() && gpu.vm != vm)) return "invalid-state";
    if (gpu.state == "attaching") return "ok";
    for (const auto& [other_id, other] : gpus) {
      if (other.vm == vm && other.state != "detaching" && other.model != gpu.model)
        return "vm-specs-mismatch";
    }
    if (vms.at(vm).size.vcpus > 4) return "vm-specs-mismatch";
    gpu.state = vms.at(vm).running && gpu.state == "allocated" ? "attaching" : "attached";
    gpu.vm = vm;
    return "ok";
  }

  Verdict detach(const std::string& id) {
    auto& gpu = gpus.at(id);
    if (gpu.vm.empty()) return "invalid-state";
    gpu = gpu.state != "attaching" && vms.at(gpu.vm).running
              ? Gpu{gpu.model, "detaching", gpu.vm, gpu.goes}
              : unlinked(gpu);
    return "ok";
  }

  void stop(const std::string& vm) {
    vms.at(vm).running = false;
    for (auto& [id, gpu] : gpus) {
      if (gpu.vm == vm && gpu.state == "attaching") gpu.state = "attached";
      if (gpu.vm == vm && gpu.state == "detaching") gpu = unlinked(gpu);
    }
  }

  void take_gpus_from(const std::string& vm, const std::function<bool(const Gpu&)>& is_deleted) {
    std::erase_if(
        gpus, [&](const auto& each) { return each.second.vm == vm && is_deleted(each.second); });
    for (auto& [id, gpu] : gpus) {
      if (gpu.vm == vm) gpu = unlinked(gpu);
    }
  }

  Verdict resize(const std::string& vm, const Size& size) {
    auto& now = vms.at(vm);
    const auto is_its = [&](const auto& each) { return each.second.vm == vm; };
    if (now.size.name == size.name && std::ranges::count_if(gpus, is_its) >= size.gpus) return "ok";
    if (now.running) return "invalid-state";
    const bool from_aws = now.size.style == SizeStyle::aws;
    if (from_aws || size.style == SizeStyle::aws)
      take_gpus_from(vm, [&](const Gpu& /*gpu*/) { return from_aws; });
    if (size.vcpus > 4 && std::ranges::any_of(gpus, is_its)) return "vm-specs-mismatch";
    now.size = size;
    expected_new = std::min(size.gpus, free_of("a"));
    return "ok";
  }

  static Gpu unlinked(const Gpu& gpu) { return {.model = gpu.model, .goes = gpu.goes}; }

  std::map<std::string, Gpu> gpus;
  std::map<std::string, Vm> vms;
  /// Cards that jobs hold and cannot be made to give back.
  std::map<std::string, int> firm;
  /// GPUs that a size has just brought, whose ids it has yet to learn.
  int expected_new = 0;
};

class Walk : public testing::TestWithParam<int> {
 protected:
  Walk() : random(static_cast<unsigned>(GetParam())) {
    node.cpus = cpus(4000);
    node.memory = gib(40'000);
    for (std::size_t card = 0; card < node.cards.size(); ++card)
      node.cards[card].model = card < cards_of_a_model ? "a" : "b";
    restart_server();
  }

  int pick(std::size_t count) { return static_cast<int>(random() % count); }
  std::string any_of(const auto& by_id) {
    return std::next(by_id.begin(), pick(by_id.size()))->first;
  }
  [[nodiscard]] const State& state() const { return controller->state(); }

  void restart_server() {
    controller = std::make_unique<LocalController>(node, control::Settings{}, store, machine);
    controller->judge_guard({});
    EXPECT_TRUE(controller->load());
    settle();
  }

  /// Each partition is cut as soon as it is asked for.
  [[nodiscard]] Sample look_at_cards() const {
    Sample sample;
    for (const auto& tenants : controller->tenants().value_or(std::vector<CardTenants>())) {
      const auto& mig = node.cards[sample.size()].mig;
      auto& card = sample.emplace_back(CardSample{.mig = mig});
      for (const auto& [attempt, partition] : tenants) {
        if (partition)
          card.partitions.emplace_back(*partition, 0, attempt).partition.capabilities = {1};
      }
    }
    return sample;
  }

  /// Until all that was told to end has.
  void settle() {
    for (int round = 0; round < 5; ++round) {
      now += std::chrono::milliseconds(1);
      controller->observe(look_at_cards(), now);
      ASSERT_TRUE(controller->settle(now));
      check_no_card_is_held_twice();
      for (const auto& [id, force] : std::exchange(machine.stops, {})) machine.exits[id] = 143;
    }
  }

  Verdict apply(const std::function<Result<>(Draft&)>& command) {
    Draft draft(controller->scheduler_input(now));
    const auto done = command(draft);
    for (const auto& change : done ? draft.changes() : std::vector<Change>())
      controller->record(change);
    settle();
    return verdict(done);
  }

  void check_no_card_is_held_twice() const {
    std::map<std::string, std::pair<Bytes, Slots>> held;
    for (const auto& [id, job] : state().jobs) {
      for (const auto& slice : job.held() != nullptr ? job.held()->slices : std::vector<Slice>()) {
        auto& [memory, slots] = held[slice.card];
        const Slots more = slice.partition ? slice.partition->slots : 0;
        EXPECT_EQ(slots & more, 0);
        EXPECT_LE(memory += slice.memory, gib(40));
        slots |= more;
      }
    }
  }

  void stir_the_jobs(Request request) {
    now += std::chrono::minutes(1);
    const bool all_end = pick(5) == 0;
    const JobId id{static_cast<std::int64_t>(state().last_job) + 1};
    request.policy.preemptible = pick(3) > 0;
    // Nothing reserves these, so they are never let run short.
    request.resources.cpus = cpus(1);
    request.resources.memory = gib(1);
    if (state().jobs.size() < 12)
      controller->record(
          Job{.id = id, .spec = {.project = "default", .request = request, .submitted_at = now}});
    for (const auto& [other, job] : state().jobs) {
      // An instance's run that ends by itself is what a reboot of the host looks like.
      if (job.status.attempt && (all_end || pick(4) == 0)) machine.exits[other] = 0;
    }
    settle();
  }

  Size any_size() {
    const std::array sizes{
        Size{"small", SizeStyle::tina, 2, gib(1)}, Size{"large", SizeStyle::tina, 5, gib(1)},
        Size{"one", SizeStyle::aws, 2, gib(1), "", 1, {.model = "a", .limits = {4}}},
        Size{"two", SizeStyle::aws, 2, gib(1), "", 2, {.model = "a", .limits = {4}}}};
    return sizes.at(static_cast<std::size_t>(pick(sizes.size())));
  }

  Verdict allocate(const GpuSpec& spec, bool goes) {
    return apply([&](Draft& draft) -> Result<> {
      made =
          TRY(control::allocate_gpu(draft, caller, {.spec = spec, .delete_with_instance = goes}));
      return {};
    });
  }

  Verdict create(const Size& size, bool starts) {
    return apply([&](Draft& draft) -> Result<> {
      made = TRY(
          control::create_instance(draft, caller, {.instance = {.size = size}, .starts = starts}));
      return {};
    });
  }

  Verdict attach(const std::string& gpu, const std::string& vm) {
    return apply([&](Draft& draft) { return control::attach_gpu(draft, caller, gpu, vm); });
  }

  Verdict stop(const std::string& vm) {
    return apply([&](Draft& draft) { return control::stop_instance(draft, caller, vm, false); });
  }

  Verdict on(Result<> (*command)(Draft&, const Caller&, const std::string&),
             const std::string& id) {
    return apply([&](Draft& draft) { return command(draft, caller, id); });
  }

  void make_something(Reference& reference) {
    if (pick(2) == 0) {
      const std::string model = pick(2) == 0 ? "a" : "b";
      const bool goes = pick(2) == 0;
      const bool fits = reference.free_of(model) > 0;
      ASSERT_EQ(allocate({.model = model, .limits = {4}}, goes),
                fits ? "ok" : "insufficient-capacity");
      if (fits) reference.gpus[made] = {.model = model, .goes = goes};
    } else if (reference.vms.size() < 4) {
      const Reference::Vm vm{any_size(), pick(2) == 0};
      const bool fits = vm.size.gpus <= reference.free_of("a");
      ASSERT_EQ(create(vm.size, vm.running), fits ? "ok" : "insufficient-capacity");
      if (fits) std::tie(reference.vms[made], reference.expected_new) = std::pair(vm, vm.size.gpus);
    }
  }

  void change_a_gpu(Reference& reference, const std::string& id, const std::string& vm) {
    if (const int what = pick(4); what < 2) {
      ASSERT_EQ(attach(id, vm), reference.attach(id, vm));
    } else if (what == 2) {
      ASSERT_EQ(on(control::detach_gpu, id), reference.detach(id));
    } else {
      const bool is_free = reference.gpus.at(id).vm.empty();
      ASSERT_EQ(on(control::release_gpu, id), is_free ? "ok" : "invalid-state");
      if (is_free) reference.gpus.erase(id);
    }
  }

  void change_an_instance(Reference& reference, const std::string& vm) {
    made = vm;
    if (const int what = pick(8); what < 2) {
      ASSERT_EQ(on(control::start_instance, vm), "ok");
      reference.vms.at(vm).running = true;
    } else if (what < 4) {
      ASSERT_EQ(stop(vm), "ok");
      reference.stop(vm);
    } else if (what == 4) {
      ASSERT_EQ(on(control::reboot_instance, vm),
                reference.vms.at(vm).running ? "ok" : "invalid-state");
    } else if (what == 5) {
      ASSERT_EQ(on(control::delete_instance, vm), "ok");
      reference.take_gpus_from(vm, &Reference::Gpu::goes);
      reference.vms.erase(vm);
    } else {
      const auto size = any_size();
      const auto done = apply(
          [&](Draft& draft) { return control::resize_instance(draft, caller, vm, size, false); });
      ASSERT_EQ(done, reference.resize(vm, size));
    }
  }

  void compare_with(Reference& reference) {
    for (const auto& [id, gpu] : state().gpus) {
      if (reference.gpus.try_emplace(id, Reference::Gpu{"a", "attached", made, true}).second)
        --reference.expected_new;
      const auto& expected = reference.gpus.at(id);
      ASSERT_EQ(name_in(gpu_state_names, gpu.state), expected.state);
      ASSERT_EQ(gpu.instance, expected.vm);
      const bool in_use = !expected.vm.empty() && expected.state != "attaching" &&
                          reference.vms.at(expected.vm).running;
      ASSERT_EQ(gpu.is_unused(), !in_use);
    }
    ASSERT_EQ(reference.expected_new, 0);
    ASSERT_EQ(state().gpus.size(), reference.gpus.size());
    for (const auto& [id, vm] : reference.vms) {
      ASSERT_EQ(state().instances.at(id).state,
                vm.running ? InstanceState::running : InstanceState::stopped);
    }
  }

  void count_firm_jobs(Reference& reference) const {
    reference.firm = {{"a", 0}, {"b", 0}};
    for (const auto& [id, job] : state().jobs) {
      if (job.policy().preemptible || job.is_instance_run() || job.held() == nullptr) continue;
      for (const auto& slice : job.held()->slices) ++reference.firm.at(slice.model);
    }
    EXPECT_GE(std::min(reference.free_of("a"), reference.free_of("b")), 0);
  }

  /// With everything given up, one job can have all of a model.
  void check_nothing_has_leaked() {
    for (const auto& [id, instance] : std::map(state().instances))
      EXPECT_EQ(on(control::delete_instance, id), "ok");
    for (const auto& [id, gpu] : std::map(state().gpus))
      EXPECT_EQ(on(control::release_gpu, id), "ok");
    for (int round = 0; round < 20; ++round) {
      for (const auto& [id, job] : state().jobs) machine.exits[id] = 0;
      settle();
    }
    EXPECT_TRUE(state().jobs.empty());
    for (const auto& card : node.cards) EXPECT_EQ(allocate({card.model}, false), "ok");
  }

  std::mt19937 random;
  Caller caller = user(1000);
  Node node = node_of(std::size_t{2} * cards_of_a_model);
  FlakyStore store;
  Machine machine{store};
  std::unique_ptr<LocalController> controller;
  Time now{std::chrono::hours(1)};
  /// The id of what was made, or changed, last.
  std::string made;
};

TEST_P(Walk, WholeCardsDoAsTheReferenceDoes) {
  Reference reference;
  for (int step = 0; step < 200 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    count_firm_jobs(reference);
    if (const int what = pick(20); what == 0) {
      restart_server();
    } else if (what < 4) {
      stir_the_jobs({.resources = {.gpus = 1 + pick(2)}});
    } else if (what < 8 || reference.vms.empty()) {
      make_something(reference);
    } else if (what < 14 && !reference.gpus.empty()) {
      change_a_gpu(reference, any_of(reference.gpus), any_of(reference.vms));
    } else {
      change_an_instance(reference, any_of(reference.vms));
    }
    compare_with(reference);
  }
  check_nothing_has_leaked();
}

TEST_P(Walk, F9AStartNeverFindsItsSlicesTaken) {
  for (std::size_t card = cards_of_a_model; card < node.cards.size(); ++card)
    node.cards[card].mig = geometry_of();
  restart_server();
  const std::array specs{GpuSpec{"a"},         GpuSpec{"a", gib(10)}, GpuSpec{"a", gib(25)},
                         GpuSpec{"b", gib(4)}, GpuSpec{"b", gib(9)},  GpuSpec{"b", gib(19)}};
  for (int made_so_far = 0; made_so_far < 5; ++made_so_far)
    create({"small", SizeStyle::tina, 1, gib(1)}, false);
  for (int step = 0; step < 200 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    const auto& spec = specs.at(static_cast<std::size_t>(pick(specs.size())));
    const auto vm = any_of(state().instances);
    if (const int what = pick(10); what < 2 || state().gpus.empty()) {
      allocate(spec, false);
    } else if (what < 4) {
      stir_the_jobs(
          {.resources = {.gpu_memory = spec.memory}, .placement = {.gpu_model = spec.model}});
    } else if (what < 6) {
      attach(any_of(state().gpus), vm);
    } else if (what == 6) {
      on(pick(2) == 0 ? control::detach_gpu : control::release_gpu, any_of(state().gpus));
    } else if (what == 7) {
      stop(vm);
    } else {
      ASSERT_EQ(on(control::start_instance, vm), "ok");
      ASSERT_EQ(state().instances.at(vm).state, InstanceState::running);
    }
    for (const auto& [id, instance] : state().instances) ASSERT_TRUE(instance.is_settled());
  }
  check_nothing_has_leaked();
}

int walks_to_take() {
  return parse_integer<int>(os::environment_variable("TRANCHE_TEST_WALKS")).value_or(8);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Walk, testing::Range(1, 1 + walks_to_take()));

}  // namespace
}  // namespace tranche::test
