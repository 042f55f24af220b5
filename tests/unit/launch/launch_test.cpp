#include <fcntl.h>

#include <gmock/gmock.h>

#include "launch/context.h"
#include "launch/log_file.h"
#include "tests/unit/scratch.h"

namespace tranche::launch {
namespace {

TEST(Context, KeepsArgumentsThatAreEmptyOrNotText) {
  const Context context{.command = {"", "a=b\n", "\xff"}, .umask = 077, .niceness = -3};
  const auto read = decode_context(encode(context) + std::string("from-a-later-release=1\0", 23));
  EXPECT_EQ(read.command, context.command);
  EXPECT_EQ(read.umask, 077U);
  EXPECT_EQ(read.niceness, -3);
}

TEST(Context, DropsEveryDefinitionThatChoosesCards) {
  const Context context{.environment = {"CUDA_VISIBLE_DEVICES=1", "A=1", "CUDA_VISIBLE_DEVICES=2",
                                        "NVIDIA_VISIBLE_DEVICES=all", "PATH=/mine", "ID=old"}};
  EXPECT_THAT(environment_for(context, {.variables = {"ID=new"}, .search_first = {"PATH=/driver"}}),
              testing::UnorderedElementsAre("A=1", "ID=new", "PATH=/driver:/mine"));
}

TEST(Context, LibrariesGetAThreadForEachCpuUnlessTheCallerChose) {
  const auto given = [](std::vector<std::string> callers) {
    return environment_for({.environment = std::move(callers)}, {.threads = 96});
  };
  EXPECT_THAT(given({}), testing::IsSupersetOf({"OMP_NUM_THREADS=96", "NUMBA_NUM_THREADS=96",
                                                "NUMEXPR_NUM_THREADS=64", "PYTHONUNBUFFERED=1"}));
  EXPECT_THAT(given({"OMP_NUM_THREADS=4,2", "RAYON_NUM_THREADS=7", "PYTHONUNBUFFERED="}),
              testing::IsSupersetOf({"OMP_NUM_THREADS=4,2", "NUMBA_NUM_THREADS=4",
                                     "RAYON_NUM_THREADS=7", "PYTHONUNBUFFERED="}));
  // As from inside a job of two CPUs.
  EXPECT_THAT(given({"TRANCHE_JOB_CPUS=2", "OMP_NUM_THREADS=2", "NUMBA_NUM_THREADS=3"}),
              testing::IsSupersetOf({"OMP_NUM_THREADS=96", "NUMBA_NUM_THREADS=3"}));
}

TEST(Log, KeepsTheLatestOutputInBoundedSpace) {
  const test::Scratch scratch;
  const auto path = scratch.path / "log";
  ASSERT_TRUE(os::write_file(path, empty_log(Bytes{100'000})));
  LogWriter writer(os::open_file(path, O_RDWR).value());
  std::string all;
  for (int line = 0; all.size() < 1'000'000; ++line) {
    const auto text =
        std::to_string(line) + std::string(static_cast<std::size_t>(line * line), '.');
    writer.append(text);
    all += text;
  }

  const auto file = os::open_file(path, O_RDONLY).value();
  std::string kept;
  for (auto part = read_log(file.get(), 0, 30'000); !part.bytes.empty();
       part = read_log(file.get(), part.offset + part.bytes.size(), 30'000)) {
    kept += part.bytes;
  }
  EXPECT_EQ(kept, all.substr(all.size() - 100'000));
  EXPECT_LT(file_size(path), 170'000U);
}

TEST(Log, OneThatItsOwnerScribbledOnReadsAsEmpty) {
  const test::Scratch scratch;
  ASSERT_TRUE(os::write_file(scratch.path / "log", std::string(100, '\xff')));
  EXPECT_EQ(read_log(os::open_file(scratch.path / "log", O_RDONLY).value().get(), 0, 1000).bytes,
            "");
}

}  // namespace
}  // namespace tranche::launch
