#include <gmock/gmock.h>

#include "catalog/catalog.h"
#include "core/json.h"
#include "core/quantity.h"
#include "core/text.h"
#include "core/toml_table.h"

namespace tranche {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(ShallowJson, CountsOnlyTheBracketsOutsideText) {
  EXPECT_TRUE(parse_shallow_json(R"([{"a": "\"[[[", "b": "\\"}, []])", 2).is_array());
  EXPECT_TRUE(parse_shallow_json(R"([{"b": "\\", "a": []}])", 2).is_discarded());
}

TEST(Size, ReadsAsPeopleTypeIt) {
  for (const auto* text : {"10GiB", "10G", "10gb", "10 GB", "10240MiB", " 10gi ", "10.0g"}) {
    EXPECT_EQ(parse_size(text).value().count, gib(10).count) << text;
  }
  EXPECT_EQ(parse_size("1.5G").value().count, mib(1536).count);
}

TEST(Size, RefusesWhatIsNotOne) {
  EXPECT_THAT(parse_size("10").error().message, HasSubstr("has no unit"));
  for (const auto* text :
       {"", "G", "-1G", "1,5G", "1e3G", "10GiBs", "1..2G", "99999999999999999999T"}) {
    EXPECT_FALSE(parse_size(text)) << text;
  }
}

TEST(Size, IsNeverShownAsMoreThanItIs) {
  EXPECT_EQ(to_text(gib(40) - mib(1)), "39.9 GiB");
  EXPECT_EQ(to_text(mib(518)), "518 MiB");
}

TEST(Duration, ReadsUnitsAndSlurmsForms) {
  for (const auto* text :
       {"5400s", "1h30m", "1.5h", "90 min", "1H 30M", "01:30:00", "90:00", "0-1:30"}) {
    EXPECT_EQ(parse_duration(text).value(), 90min) << text;
  }
  EXPECT_EQ(to_text(parse_duration("2-00:00:05").value()), "2d5s");
}

TEST(Duration, RefusesWhatIsNotOne) {
  for (const auto* text : {"", "90", "h", "1h30", "-5s", "1:2:3:4", "1:2-3", "1w", "99999d"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Amount, IsExactInThousandths) {
  EXPECT_EQ(parse_thousandths("0.142").value(), 142);
  for (const auto* text : {"0.0001", "-1", "two", "1e3", "", "1000001"}) {
    EXPECT_FALSE(parse_thousandths(text)) << text;
  }
}

TEST(Text, CannotDriveATerminal) {
  EXPECT_EQ(printable("é\x1b[2J\n\xc2\x9b"), R"(é\x1b[2J\n\u009b)");
}

TEST(Text, IsShortenedBetweenCharacters) {
  EXPECT_EQ(shortened("café", 5, "..."), "café");
  EXPECT_EQ(shortened("cafés", 4, "..."), "caf...");
  EXPECT_EQ(shortened("\x80\x80\x80", 2, "..."), "...");
}

TEST(Toml, NamesAnUnknownKeyWithItsLine) {
  auto table = TomlTable::parse("a = 1\n[node]\nmemroy = \"1G\"", "f.toml").value();
  table.integer("a", 0, 9);
  table.table("node").size("memory");
  EXPECT_EQ(
      table.finish().error().message,
      "f.toml:3: unknown key \"node.memroy\".\nCorrect or remove it. The keys here are: memory.");
}

TEST(Catalog, KnowsAModelByAnyOfItsNames) {
  const auto catalog = Catalog::built_in().value();
  for (const auto* name : {"nvidia-tesla-a100", "A100-40GB", "NVIDIA A100-SXM4-40GB"}) {
    EXPECT_EQ(catalog.canonical_name(name), "nvidia-a100-40gb") << name;
  }
  EXPECT_EQ(catalog.canonical_name("NVIDIA GeForce RTX 4090"), "nvidia-geforce-rtx-4090");
  EXPECT_EQ(catalog.names().size(), 15U);
}

}  // namespace
}  // namespace tranche
