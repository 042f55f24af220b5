#include "platform/kube/pods/log_cursor.h"

#include <gmock/gmock.h>

namespace tranche::test {
namespace {

using kube::LogCursor;

TEST(LogCursor, AStreamThatIsCutAnywhereAndAskedForAgainGivesEachByteOnce) {
  const std::string stream = "1Z one\n2Z two words\n2Z two words\n3Z \n4Z last\n";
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
  EXPECT_EQ(cursor.take("2Z output\n1Z error\n3Z more\n"), "output\nerror\nmore\n");
}

TEST(LogCursor, AKubeletsOwnErrorIsNotOutputAndTheNextStreamGoesOn) {
  const std::string stream = "1Z one\nfailed to try resolving symlinks in path \"0.log\": 2 tries";
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    LogCursor cursor;
    cursor.begin_stream(false);
    auto log = cursor.take(stream.substr(0, cut));
    log += cursor.take(stream.substr(cut));
    EXPECT_EQ(cursor.last_time(), "1Z") << cut;
    cursor.begin_stream(false);
    EXPECT_EQ(log + cursor.take("1Z one\n2Z two\n"), "one\ntwo\n") << cut;
  }
}

TEST(LogCursor, AStreamThatBeginsAfterTheLastEndedIsMarkedIfItWasLongInComing) {
  for (const bool may_have_missed : {false, true}) {
    LogCursor cursor;
    cursor.begin_stream(false);
    cursor.take("1Z one\n");
    cursor.begin_stream(may_have_missed);
    const auto log = cursor.take("5Z five\n");
    EXPECT_THAT(log, testing::EndsWith("five\n"));
    EXPECT_EQ(log.starts_with("[tranche: output may be missing"), may_have_missed);
  }
}

}  // namespace
}  // namespace tranche::test
