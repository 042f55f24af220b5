#include "kube/log_cursor.h"

#include <gmock/gmock.h>

namespace tranche::test {
namespace {

using kube::LogCursor;

TEST(LogCursor, AStreamThatIsCutAnywhereAndAskedForAgainGivesEachByteOnce) {
  const std::string stream = "T1 one\nT2 two words\nT2 two words\nT3 \nT4 last\n";
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    LogCursor first;
    first.begin_stream(false);
    auto log = first.take(stream.substr(0, cut));
    LogCursor second(first.saved());
    second.begin_stream(true);
    for (const char byte : stream) log += second.take({&byte, 1});
    EXPECT_EQ(log, "one\ntwo words\ntwo words\n\nlast\n") << cut;
  }
}

TEST(LogCursor, ANewLineWithAnEarlierTimeIsKept) {
  LogCursor cursor;
  cursor.begin_stream(false);
  EXPECT_EQ(cursor.take("T2 output\nT1 error\nT3 more\n"), "output\nerror\nmore\n");
}

TEST(LogCursor, AStreamThatBeginsAfterTheLastEndedIsMarkedIfItWasLongInComing) {
  for (const bool may_have_missed : {false, true}) {
    LogCursor cursor;
    cursor.begin_stream(false);
    cursor.take("T1 one\n");
    cursor.begin_stream(may_have_missed);
    const auto log = cursor.take("T5 five\n");
    EXPECT_THAT(log, testing::EndsWith("five\n"));
    EXPECT_EQ(log.starts_with("[tranche: output may be missing"), may_have_missed);
  }
}

}  // namespace
}  // namespace tranche::test
