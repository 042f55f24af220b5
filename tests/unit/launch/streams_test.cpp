#include <fcntl.h>

#include <gmock/gmock.h>

#include "../scratch.h"
#include "launch/file_stream.h"
#include "launch/frames.h"
#include "os/unix_socket.h"

namespace tranche::launch {
namespace {

using namespace std::string_literals;

TEST(Frames, ArriveWholeHoweverTheirBytesAreCut) {
  auto ends = *os::make_socket_pair();
  FrameLink link(std::move(ends.first));
  std::vector<std::string> seen;
  for (const char byte : "1\0\0\0\3a\0bP\0\0\0\0x\0\0\0\0037 1"s) {
    os::write_all(ends.second.get(), {&byte, 1});
    ASSERT_TRUE(link.receive());
    while (const auto frame = link.next())
      seen.push_back(static_cast<char>(frame->kind) + std::string(frame->payload));
  }
  EXPECT_THAT(seen, testing::ElementsAre("1a\0b"s, "P", "x7 1"));
}

TEST(Frames, OneThatIsTooLongEndsTheStreamBeforeItHasCome) {
  auto ends = *os::make_socket_pair();
  FrameLink link(std::move(ends.first));
  os::write_all(ends.second.get(), "GET / HTTP/1.1");
  EXPECT_FALSE(link.receive() && link.receive());
}

std::string entry_in_stream(const char* kind, const std::string& path,
                            const std::string& bytes = "") {
  return fmt::format("{1}{0}755{0}{2}{0}{3}{0}{4}", '\0', kind, bytes.size(), path, bytes);
}

Result<std::size_t> receive_all(const std::string& bytes, const os::Path& root) {
  auto pipe = *os::make_pipe();
  os::write_all(pipe.write.get(), bytes);
  pipe.write.reset();
  Incoming incoming(pipe.read.get());
  return receive_tree(incoming, root);
}

TEST(FileStream, NoPathLeadsOutOfTheCopy) {
  const test::Scratch scratch;
  const auto outside = scratch.path / "outside";
  create_directory(outside);
  const auto top = entry_in_stream("folder", "");
  for (const auto& hostile : {
           top + entry_in_stream("file", "../outside/x", "bad"),
           top + entry_in_stream("file", outside / "x", "bad"),
           top + entry_in_stream("link", "way", outside) + entry_in_stream("file", "way/x", "bad"),
           top + entry_in_stream("link", "way", outside) + entry_in_stream("folder", "way/x"),
           entry_in_stream("link", "", outside) + entry_in_stream("file", "x", "bad"),
       }) {
    EXPECT_FALSE(receive_all(hostile + entry_in_stream("end", ""), scratch.path / "copy"));
    EXPECT_THAT(os::names_in(outside), testing::IsEmpty());
    os::remove_tree(scratch.path / "copy");
  }
}

TEST(FileStream, AFileThatIsCutShortLeavesTheOldOne) {
  const test::Scratch scratch;
  ASSERT_TRUE(os::write_file(scratch.path / "weights", "old"));
  auto bytes = entry_in_stream("file", "weights", "new weights");
  bytes.pop_back();
  EXPECT_FALSE(receive_all(bytes, scratch.path));
  EXPECT_THAT(os::names_in(scratch.path), testing::ElementsAre("weights"));
  EXPECT_EQ(os::read_file(scratch.path / "weights"), "old");
}

}  // namespace
}  // namespace tranche::launch
