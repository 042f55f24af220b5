#include <gmock/gmock.h>

#include "device/partitioner.h"
#include "tests/unit/lab.h"

namespace tranche::test {
namespace {

Lab lab_of_mig_cards(std::size_t cards) {
  Lab lab(cards);
  for (auto& card : lab.node.cards) card.mig = geometry_of();
  return lab;
}

/// "3g.20gb at 4", or "waits".
std::string add_partition(Lab& lab, const Request& request,
                          const std::string& project = "default") {
  const auto* grant = lab.state.jobs.at(lab.add(request, project)).held();
  if (grant == nullptr) return "waits";
  return fmt::format("{} at {}", grant->partition()->profile, grant->partition()->start);
}

TEST(Layouts, AreCountedFromThePlacements) {
  EXPECT_EQ(geometry_of("a100", "1g.10gb")->layouts_open(0), 19);
  EXPECT_EQ(geometry_of("a100")->layouts_open(0), 78);
  EXPECT_EQ(geometry_of("h200")->layouts_open(0), 78);
  EXPECT_EQ(geometry_of("a30")->layouts_open(0), 5);
  // Each of six left halves goes with a 3g on the right, and three right halves with one on the
  // left.
  EXPECT_EQ(geometry_of("a100", "1g.10gb")->layouts_open(0b1111'0000), 6);
  EXPECT_EQ(geometry_of("a100", "1g.10gb")->layouts_open(0b0000'1111), 3);
}

TEST(Partitions, M9_EachStartsWhereItKeepsTheMostLayoutsOpen) {
  auto lab = lab_of_mig_cards(1);
  EXPECT_EQ(add_partition(lab, {.resources = {.mig = "3g.20gb"}}), "3g.20gb at 4");
  EXPECT_EQ(add_partition(lab, {.resources = {.mig = "4g.20gb"}}), "4g.20gb at 0");
  auto other = lab_of_mig_cards(1);
  EXPECT_EQ(add_partition(other, {.resources = {.mig = "1g.5gb"}}), "1g.5gb at 6");
  EXPECT_EQ(add_partition(other, {.resources = {.mig = "2g.10gb"}}), "2g.10gb at 4");
  EXPECT_EQ(add_partition(other, {.resources = {.mig = "4g.20gb"}}), "4g.20gb at 0");
}

TEST(Partitions, Q7_SevenFitAQuotaOfOneOnOneCard) {
  auto lab = lab_of_mig_cards(2);
  lab.add_project("vision", 1, gpus(1));
  for (int count = 0; count < 7; ++count)
    EXPECT_EQ(lab.place_of(lab.add({.resources = {.mig = "1g.5gb"}}, "vision")), "0");
  EXPECT_EQ(lab.held_by("vision"), "0.994");
  EXPECT_EQ(add_partition(lab, {.resources = {.mig = "1g.5gb"}}, "vision"), "waits");
}

TEST(Partitions, Q7_ThoseOfOneCardCountNoMoreThanOne) {
  auto lab = lab_of_mig_cards(2);
  lab.add_project("vision", 1, gpus(1));
  EXPECT_EQ(lab.place_of(lab.add({.resources = {.mig = "4g.20gb"}}, "vision")), "0");
  EXPECT_EQ(lab.place_of(lab.add({.resources = {.mig = "3g.20gb"}}, "vision")), "0");
  EXPECT_EQ(to_text(holdings(lab.state).at("vision").total()), "1");
}

TEST(Partitions, GpuMemoryPicksTheSmallestThatReallyHasIt) {
  auto lab = lab_of_mig_cards(4);
  EXPECT_THAT(add_partition(lab, share(4)), testing::StartsWith("1g.5gb "));
  EXPECT_THAT(add_partition(lab, share(5)), testing::StartsWith("1g.10gb "));
  EXPECT_THAT(add_partition(lab, share(10)), testing::StartsWith("3g.20gb "));
  EXPECT_EQ(add_partition(lab, {}), "7g.40gb at 0");
}

TEST(Partitions, ACardHasOneWithMediaEngines) {
  auto lab = lab_of_mig_cards(1);
  EXPECT_EQ(add_partition(lab, {.resources = {.mig = "1g.5gb+me"}}), "1g.5gb+me at 6");
  EXPECT_EQ(add_partition(lab, {.resources = {.mig = "1g.5gb+me"}}), "waits");
}

TEST(Partitions, AWholeCardIsBetterUncut) {
  Lab lab(2);
  lab.node.cards[0].mig = geometry_of();
  EXPECT_EQ(lab.place_of(lab.add({})), "1");
}

TEST(Partitions, Q6_OnlyThoseInTheWayAreTakenBack) {
  auto lab = lab_of_mig_cards(1);
  lab.add_project("owner", 1);
  lab.add_project("guest", 0);
  lab.add_many(7, "guest", {.resources = {.mig = "1g.5gb"}});
  const auto job = lab.add({.resources = {.mig = "3g.20gb"}}, "owner");
  EXPECT_EQ(lab.let_evicted_go().size(), 3U);
  EXPECT_EQ(lab.state.jobs.at(job).held()->partition()->start, 4);
}

TEST(Partitions, M2_WhatACardOrItsDriverLacksIsRefused) {
  auto lab = lab_of_mig_cards(2);
  const auto of = [&](const Request& request) {
    return verdict(check_could_run({.spec = {.project = "default", .request = request}},
                                   lab.scheduler_input()));
  };
  EXPECT_EQ(of({.resources = {.mig = "2g.20gb"}}), "invalid-argument");
  EXPECT_EQ(of({.resources = {.gpus = 2}}), "insufficient-capacity");
  lab.node = node_of(2);
  EXPECT_EQ(of({.resources = {.mig = "1g.5gb"}}), "invalid-argument");

  const auto setting = MigSetting::named("1g.5gb");
  EXPECT_EQ(verdict(device::check_mig_setting(setting, {}, true, "580.178.04")), "ok");
  EXPECT_EQ(verdict(device::check_mig_setting(setting, {}, true, "450.51.06")), "invalid-argument");
  EXPECT_EQ(verdict(device::check_mig_setting(setting, {}, false, "580.178.04")),
            "invalid-argument");
}

}  // namespace
}  // namespace tranche::test
