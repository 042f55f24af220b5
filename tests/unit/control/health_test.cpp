#include <gtest/gtest.h>

#include "control/fleet/hardware_faults.h"

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

constexpr Time start{1000h};

TEST(Health, OnlyAHardwareXidOrAnUnknownOneCondemns) {
  for (const int xid : {13, 31, 43, 45, 63, 68, 92, 94, 109})
    EXPECT_FALSE(after_xid({}, xid, 1min, start)) << xid;
  for (const int xid : {48, 64, 74, 79, 95, 119, 140, 999})
    EXPECT_TRUE(after_xid({}, xid, 1min, start)) << xid;
}

TEST(Health, NoXidForWhichTheCatalogOnlyRestartsTheProgramOrDoesNothingCondemns) {
  for (const auto& [first, last] : std::vector<std::pair<int, int>>{
           {8, 8},     {11, 11},   {14, 14},   {25, 25},   {32, 32},   {37, 41},
           {44, 44},   {60, 60},   {66, 72},   {75, 77},   {80, 80},   {82, 86},
           {88, 89},   {93, 93},   {96, 108},  {121, 121}, {126, 135}, {137, 137},
           {139, 139}, {141, 141}, {152, 153}, {157, 157}, {160, 161}}) {
    for (int xid = first; xid <= last; ++xid) EXPECT_FALSE(condemns(xid)) << xid;
  }
  for (const int xid : {46, 62, 73, 81, 110, 120, 136, 143, 149, 158})
    EXPECT_TRUE(condemns(xid)) << xid;
}

TEST(Health, AFlakyCardWaitsLongerEachTimeUntilItHasBehavedForADay) {
  auto card = after_xid({}, 79, 1min, start).value();
  EXPECT_EQ(card.hardware_fault->test_at, start + 1min);
  card = after_test(card, false, 1min, start + 1min);
  EXPECT_EQ(card.hardware_fault->test_at, start + 3min);
  card = after_test(card, true, 1min, start + 3min);
  EXPECT_FALSE(card.hardware_fault);
  EXPECT_EQ(after_xid(card, 79, 1min, start + 1h)->hardware_fault->test_at, start + 1h + 4min);
  EXPECT_EQ(after_xid(card, 79, 1min, start + 48h)->hardware_fault->test_at, start + 48h + 1min);
}

TEST(Health, AProgramsXidConcernsOnlyItsOwnPartition) {
  Job job{.id = JobId{1}};
  job.start({.slices = {{.card = "GPU-0", .partition = Partition{}}}}, {}, start);
  const CardSample sample{.partitions = {{{}, 3, "job-1.1"}, {{}, 4, "job-2.1"}}};
  EXPECT_TRUE(concerns({31, 3}, job, {"GPU-0"}, sample));
  EXPECT_FALSE(concerns({31, 4}, job, {"GPU-0"}, sample));
  EXPECT_FALSE(concerns({31}, job, {"GPU-1"}, sample));
}

}  // namespace
}  // namespace tranche::control
