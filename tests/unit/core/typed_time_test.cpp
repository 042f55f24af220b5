#include "core/typed_time.h"

#include <gtest/gtest.h>

#include "config/time_zone.h"
#include "control/fleet/windows.h"

namespace tranche {
namespace {

using namespace std::chrono_literals;

class TypedTimes : public testing::Test {
 protected:
  /// In UTC, to the minute.
  [[nodiscard]] std::string read(std::string_view text, Tense tense = Tense::future) const {
    const auto typed = parse_time(text, tense, paris_, now_);
    return typed ? to_text(typed->time).substr(0, 16) : "refused";
  }

  Calendar paris_ = calendar_of("Europe/Paris").value_or(Calendar{});
  /// A Thursday, at 11:00 in Paris.
  Time now_ = std::chrono::sys_days(2027y / 1 / 14) + 10h;
};

TEST_F(TypedTimes, AreReadInTheServersZoneUnlessTheyNameOne) {
  for (const auto* text :
       {"2027-01-15 09:00", "2027/1/15 9:00", "2027-01-15T09:00", "15 Jan 2027 9am",
        "January 15, 2027 9:00 AM", " Tomorrow  9:00", "friday 9:00", "9:00", "+22h",
        "2027-01-15T08:00:00Z", "2027-01-15 09:00 +01:00", "2027-01-15 03:00 America/New_York",
        "tomorrow 8:00 utc", "Jan 15 9am", "next friday at 9:00", "15/01/2027 09:00",
        "1/15/2027 9am"})
    EXPECT_EQ(read(text), "2027-01-15T08:00") << text;
  EXPECT_EQ(read("2 Jan 9:00"), "2028-01-02T08:00");
  EXPECT_EQ(read("2027-07-15 09:00"), "2027-07-15T07:00");
}

TEST_F(TypedTimes, OfThePastGoBack) {
  for (const auto* text : {"9:00", "today 9am", "2h ago", "2h"})
    EXPECT_EQ(read(text, Tense::past), "2027-01-14T08:00") << text;
  EXPECT_EQ(read("yesterday", Tense::past), "2027-01-12T23:00");
  EXPECT_EQ(read("20 Dec", Tense::past), "2026-12-19T23:00");
  EXPECT_EQ(read("friday", Tense::past), "2027-01-07T23:00");
}

TEST_F(TypedTimes, ThatCouldMeanTwoThingsOrNothingAreRefused) {
  for (const auto* text :
       {"", "soon", "last friday", "next week", "30 Feb", "03/04/2027", "2027-02-30", "25:00",
        "13pm", "9:00 Mars/Olympus", "2027-03-28 02:30", "2027-10-31 02:30"})
    EXPECT_EQ(read(text), "refused") << text;
}

TEST_F(TypedTimes, AWeeklyWindowKeepsItsHourThroughBothChangesOfClocks) {
  const Window window{.start = now_, .duration = 2h, .is_weekly = true};
  for (int week = 0; week < 60; ++week) {
    const auto next = control::occurrence_of(window, paris_, now_ + std::chrono::weeks(week) - 24h)
                          .value_or(control::Occurrence{});
    EXPECT_EQ(paris_.zone.local_of(next.start),
              paris_.zone.local_of(now_) + std::chrono::weeks(week));
  }
}

}  // namespace
}  // namespace tranche
