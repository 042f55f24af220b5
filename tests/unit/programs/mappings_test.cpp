#include "programs/guard/mappings.h"

#include <gtest/gtest.h>

namespace tranche::test {
namespace {

TEST(Mappings, AnUnmappingGivesBackOnlyWhatItCoversAndOnlyOnce) {
  guard::Mappings mappings;
  ASSERT_TRUE(mappings.add(100, 100) && mappings.add(300, 100));
  EXPECT_EQ(mappings.remove(200, 100), 0);
  EXPECT_EQ(mappings.remove(140, 20), 20);
  EXPECT_EQ(mappings.remove(150, 200), 40 + 50);
  EXPECT_EQ(mappings.remove(0, 1000), 40 + 50);
  EXPECT_EQ(mappings.remove(0, 1000), 0);
}

}  // namespace
}  // namespace tranche::test
