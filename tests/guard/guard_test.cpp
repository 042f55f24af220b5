// The calls that the recorded traces never made.

#include "programs/guard/guard.h"

#include <sys/wait.h>

#include <atomic>
#include <thread>

#include <gtest/gtest.h>

#include "tests/guard/fake_driver.h"
#include "tests/unit/scratch.h"

namespace tranche::guard {
namespace {

constexpr std::uint64_t cap = std::uint64_t{1000} * 1024;
constexpr std::uint64_t half = cap / 2;
constexpr rm::Handle client = 1;
constexpr rm::Handle card_0 = 10;
constexpr rm::Handle card_1 = 11;

class GuardTest : public testing::Test {
 protected:
  void SetUp() override {
    test::driver() = [](void* /*argument*/) {};
    ASSERT_TRUE(os::write_file(cap_file, std::to_string(cap)));
    join();
  }

  void TearDown() override {
    release(client);
    std::free(guard);
  }

  /// As a new process would.
  void join() {
    guard = Guard::open(cap_file.c_str(), tally_file.c_str());
    ASSERT_NE(guard, nullptr);
    for (const rm::Handle handle : {card_0, card_1}) {
      rm::DeviceParameters which{handle - card_0};
      make(rm::Alloc{.object = {client, client, handle, rm::class_device, &which}});
    }
  }

  template <typename Argument>
  std::uint32_t make(Argument argument) {
    guard->handle({test::driver_fd, rm::request_of<Argument>, &argument});
    return argument.status;
  }

  template <typename Form = rm::Alloc>
  bool allocate(rm::Handle handle, std::uint64_t bytes, rm::Handle card = card_0) {
    rm::MemoryParameters memory{.size = bytes};
    return make(Form{.object = {client, card, handle, rm::class_video_memory, &memory}}) ==
           rm::status_ok;
  }

  void release(rm::Handle handle) { make(rm::Free{.client = client, .handle = handle}); }

  test::Scratch scratch;
  os::Path cap_file = scratch.path / "cap";
  os::Path tally_file = scratch.path / "tally";
  Guard* guard = nullptr;
};

TEST_F(GuardTest, GrantsUpToTheCapOnEachCard) {
  EXPECT_TRUE(allocate(20, cap));
  EXPECT_FALSE(allocate(21, 1));
  EXPECT_FALSE(allocate<rm::ShortAlloc>(21, 1));
  EXPECT_FALSE(allocate(21, ~std::uint64_t{0}));
  EXPECT_TRUE(allocate(22, cap, card_1));
}

TEST_F(GuardTest, ChargesNothingForWhatTheDriverRefused) {
  test::driver() = [](void* call) { static_cast<rm::Alloc*>(call)->status = rm::status_no_memory; };
  EXPECT_FALSE(allocate(20, cap));
  test::driver() = [](void* /*argument*/) {};
  EXPECT_TRUE(allocate(20, cap));
}

TEST_F(GuardTest, RefundsMemoryWithItsLastHandle) {
  ASSERT_TRUE(allocate(20, cap));
  make(rm::Duplicate{.client = client,
                     .parent = card_0,
                     .handle = 21,
                     .source_client = client,
                     .source_handle = 20});
  release(20);
  EXPECT_FALSE(allocate(22, 1));
  release(21);
  EXPECT_TRUE(allocate(22, cap));
}

TEST_F(GuardTest, FreeingAParentFreesItsChildren) {
  ASSERT_TRUE(allocate(20, cap));
  release(card_0);
  rm::DeviceParameters first{0};
  make(rm::Alloc{.object = {client, client, 12, rm::class_device, &first}});
  EXPECT_TRUE(allocate(21, cap, 12));
}

TEST_F(GuardTest, HoldsTheHeapCallToTheSameCap) {
  rm::Heap heap{.client = client,
                .parent = card_0,
                .function = rm::Heap::allocate_by_size,
                .handle = 20,
                .size = cap};
  EXPECT_EQ(make(heap), rm::status_ok);
  heap.handle = 21;
  EXPECT_EQ(make(heap), rm::status_no_memory);
  heap.flags = rm::flag_virtual;
  EXPECT_EQ(make(heap), rm::status_ok);
  make(rm::Heap{.client = client, .function = rm::Heap::release, .handle = 20});
  EXPECT_TRUE(allocate(22, cap));
}

TEST_F(GuardTest, RefusesAnAllocationWhoseLayoutItDoesNotKnow) {
  struct FutureAlloc {
    rm::Alloc known;
    std::uint64_t more;
  };
  FutureAlloc call{{.object = {client, card_0, 20, rm::class_video_memory, nullptr}}, 0};
  EXPECT_EQ(guard->handle({test::driver_fd, _IOWR('F', rm::Alloc::number, FutureAlloc), &call}),
            -1);
}

TEST_F(GuardTest, RefusesMemoryWhenItCannotReadItsCap) {
  EXPECT_EQ(Guard::open("/nonexistent", tally_file.c_str()), nullptr);
  rm::MemoryParameters memory{.size = 1};
  rm::Alloc call{.object = {client, card_0, 20, rm::class_video_memory, &memory}};
  Guard::handle_blind({test::driver_fd, rm::request_of<rm::Alloc>, &call});
  EXPECT_EQ(call.status, rm::status_no_memory);
}

TEST_F(GuardTest, SharesTheCapWithOtherProcessesUntilTheyDie) {
  ASSERT_TRUE(allocate(20, half));
  const pid_t child = fork();
  if (child == 0) {
    join();
    _exit(!allocate(21, half + 1) && allocate(21, half) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(allocate(22, half));
}

TEST_F(GuardTest, RacingThreadsNeverPassTheCap) {
  std::atomic<std::uint64_t> granted = 0;
  {
    std::vector<std::jthread> threads;
    for (rm::Handle first = 1000; first <= 4000; first += 1000) {
      threads.emplace_back([&, first] {
        for (auto handle = first; handle < first + 500; ++handle)
          granted += allocate(handle, 1024) ? 1024 : 0;
      });
    }
  }
  EXPECT_EQ(granted, cap);
}

}  // namespace
}  // namespace tranche::guard
