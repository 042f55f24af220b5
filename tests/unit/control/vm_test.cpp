#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "control/instances/vms.h"
#include "model/instances/guest_size.h"
#include "tests/unit/guests.h"

namespace tranche::test {
namespace {

using testing::HasSubstr;

Size with_cards(int count) {
  return {"size", SizeStyle::own, 1, gib(1), "", count, {"a100"}};
}

Size with_vgpu(const std::string& type) {
  auto size = with_cards(1);
  size.gpu.vgpu = type;
  return size;
}

Lab with_vgpu_types(std::size_t cards) {
  Lab lab(cards);
  for (auto& card : lab.node.cards)
    card.passthrough.vgpus = {{"A-10C", gib(10), 4}, {"A-10Q", gib(10), 4}, {"A-20C", gib(20), 2}};
  return lab;
}

std::string outcome_of(Lab& lab, const Instance& instance) {
  const auto run = start(lab, instance);
  return run ? lab.place_of(run->id) : run.error().message;
}

TEST(Vgpus, ACardHoldsOneSizeAndIsFilledFirst) {
  auto lab = with_vgpu_types(2);
  const auto first = outcome_of(lab, vm_of(with_vgpu("A-10C")));
  const std::string other = first == "0" ? "1" : "0";
  EXPECT_EQ(outcome_of(lab, vm_of(with_vgpu("a-10q"))), first);
  EXPECT_EQ(outcome_of(lab, vm_of(with_vgpu("A-20C"))), other);
  EXPECT_EQ(outcome_of(lab, vm_of(with_vgpu("A-20C"))), other);
  EXPECT_EQ(verdict(start(lab, vm_of(with_vgpu("A-20C")))), "insufficient-capacity");
  for (int more = 0; more < 2; ++more) EXPECT_EQ(outcome_of(lab, vm_of(with_vgpu("A-10C"))), first);
  EXPECT_EQ(verdict(start(lab, vm_of(with_vgpu("A-10C")))), "insufficient-capacity");
  EXPECT_EQ(lab.held_by("default"), "2");
}

TEST(Vgpus, ShareNoCardWithAShare) {
  auto lab = with_vgpu_types(1);
  auto request = share(1);
  request.policy.preemptible = false;
  const auto job = lab.add(request);
  EXPECT_EQ(verdict(start(lab, vm_of(with_vgpu("A-10C")))), "insufficient-capacity");
  lab.finish(job);
  EXPECT_EQ(outcome_of(lab, vm_of(with_vgpu("A-10C"))), "0");
  EXPECT_EQ(lab.place_of(lab.add(share(1))), "waits");
}

TEST(Vgpus, AreOnlyForVmsAndOfATypeThatIsOffered) {
  auto lab = with_vgpu_types(1);
  EXPECT_EQ(verdict(start(lab, {.size = with_vgpu("A-10C")})), "vm-specs-mismatch");
  EXPECT_THAT(outcome_of(lab, vm_of(with_vgpu("A-5C"))), HasSubstr("A-10C, A-10Q, A-20C"));
  lab.node.cards[0].passthrough.serves_only_vgpus = true;
  EXPECT_THAT(outcome_of(lab, vm_of(with_cards(1))), HasSubstr("serves only vGPUs"));
}

TEST(Passthrough, TakesOnlyWholeGroups) {
  Lab lab(4);
  lab.node.cards[0].passthrough.obstacle = "the disk is in its group";
  lab.node.cards[1].passthrough.iommu_group = lab.node.cards[2].passthrough.iommu_group = 7;
  EXPECT_EQ(outcome_of(lab, vm_of(with_cards(1))), "3");
  EXPECT_THAT(outcome_of(lab, vm_of(with_cards(1))),
              testing::AnyOf(HasSubstr("card 0 cannot go to a VM: the disk is in its group"),
                             HasSubstr("its IOMMU group also has card")));
  EXPECT_EQ(outcome_of(lab, vm_of(with_cards(2))), "12");
  EXPECT_THAT(outcome_of(lab, vm_of(with_cards(1))), HasSubstr("the disk is in its group"));
  EXPECT_EQ(outcome_of(lab, {.size = with_cards(1)}), "0");
}

TEST(Passthrough, F9AStoppedVmKeepsACardThatCanGoToIt) {
  for (std::size_t stuck = 0; stuck < 2; ++stuck) {
    Lab lab(2);
    lab.node.cards[stuck].passthrough.obstacle = "the disk is in its group";
    control::Draft draft(lab.scheduler_input());
    ASSERT_TRUE(control::create_instance(draft, user(1),
                                         {.instance = vm_of(with_cards(1)), .starts = false}));
    for (const auto& change : draft.changes()) lab.state.apply(change);
    EXPECT_EQ(lab.place_of(lab.add({.policy = {.preemptible = false}})), std::to_string(stuck));
  }
}

TEST(Vms, EachHasAnSriovFunctionOfItsOwn) {
  Lab lab(1);
  lab.node.hypervisor.network_functions = {"0000:3b:02.0", "0000:3b:02.1"};
  auto size = with_cards(0);
  EXPECT_EQ(start(lab, vm_of(size))->spec.container.value().network_function, "");
  size.guest.has_sriov = true;
  for (const auto& function : lab.node.hypervisor.network_functions)
    EXPECT_EQ(start(lab, vm_of(size))->spec.container.value().network_function, function);
  EXPECT_EQ(verdict(start(lab, vm_of(size))), "insufficient-capacity");
}

TEST(Vms, AnEmulatedGuestHasOneVcpu) {
  const GuestSize asked{8, gib(16)};
  EXPECT_EQ(asked.on({.has_kvm = true}).vcpus, 8);
  EXPECT_EQ(asked.on({.has_kvm = true, .most_vcpus = 4}).vcpus, 4);
  EXPECT_EQ(asked.on({.has_kvm = false}).vcpus, 1);
}

TEST(Vms, E9TheNoticeNamesTheDriverThatIsMissing) {
  Node node;
  node.hypervisor.has_kvm = true;
  node.cards = {{.passthrough = {.has_device = true}}};
  const auto notice = [&](SliceKind kind, const std::vector<std::string>& drivers) {
    const std::vector gpus{FlexibleGpu{.kind = kind}};
    const auto notes = control::notes_on_vm(vm_of(with_cards(1), "Linux", drivers), gpus, node);
    return notes.empty() ? "" : notes.back();
  };
  EXPECT_THAT(notice(SliceKind::whole, {}), HasSubstr("data-centre driver"));
  EXPECT_EQ(notice(SliceKind::whole, {"Data-Centre"}), "");
  EXPECT_THAT(notice(SliceKind::vgpu, {"datacenter"}), HasSubstr("GRID driver"));
  EXPECT_EQ(notice(SliceKind::vgpu, {"grid"}), "");
}

}  // namespace
}  // namespace tranche::test
