#include <gmock/gmock.h>

#include "control/auth/session_commands.h"
#include "control/projects/member_commands.h"
#include "core/json.h"
#include "oidc/claims.h"
#include "os/secrets.h"

namespace tranche {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr Time now{1'800'000'000s};

oidc::Settings provider() {
  return {.issuer = "https://login.example.org/lab", .client_id = "tranche"};
}

/// Why a good token with those changes is refused. Empty if it is not.
std::string refusal_of(const Json& changes) {
  Json claims{{"iss", provider().issuer},
              {"aud", "tranche"},
              {"sub", "1"},
              {"nonce", "n"},
              {"exp", 1'800'000'060}};
  claims.merge_patch(changes);
  auto payload = os::base64(to_text(claims));
  std::erase(payload, '=');
  std::ranges::replace(payload, '+', '-');
  std::ranges::replace(payload, '/', '_');
  const auto read = oidc::claims_in("head." + payload + ".signature", provider(), "n", now);
  return read ? "" : read.error().message;
}

TEST(IdToken, IsOnlyForThisIssuerClientAndSignIn) {
  EXPECT_EQ(refusal_of(Json::object()), "");
  EXPECT_EQ(refusal_of({{"aud", {"other", "tranche"}}, {"azp", "tranche"}}), "");
  EXPECT_THAT(refusal_of({{"iss", "https://login.example.org"}}), HasSubstr("another issuer"));
  EXPECT_THAT(refusal_of({{"aud", "other"}}), HasSubstr("another client"));
  EXPECT_THAT(refusal_of({{"aud", {"other", "tranche"}}}), HasSubstr("another client"));
  EXPECT_THAT(refusal_of({{"azp", "other"}}), HasSubstr("another client"));
  EXPECT_THAT(refusal_of({{"nonce", nullptr}}), HasSubstr("another sign-in"));
  EXPECT_THAT(refusal_of({{"exp", 1'799'999'000}}), HasSubstr("expired"));
  EXPECT_THAT(refusal_of({{"exp", "never"}}), HasSubstr("expired"));
  EXPECT_FALSE(oidc::claims_in("head.e30.", provider(), "n", now));
}

TEST(Person, HasAnEmailOnlyIfSomebodyVouchesForIt) {
  auto settings = provider();
  const auto is_taken = [&](Json claims) {
    claims["email"] = "ada@example.org";
    return oidc::person_in(claims, settings).has_value();
  };
  EXPECT_TRUE(is_taken({{"email_verified", true}}));
  EXPECT_TRUE(is_taken({{"xms_edov", true}}));
  EXPECT_FALSE(is_taken({{"xms_edov", false}}));
  EXPECT_FALSE(is_taken({}));
  settings.trusts_email = true;
  EXPECT_TRUE(is_taken({}));
  EXPECT_FALSE(is_taken({{"email_verified", false}}));
}

TEST(Person, CannotTakeTheNameOfALocalUserOrOfAGroup) {
  auto settings = provider();
  settings.user_claim = "name";
  EXPECT_EQ(oidc::person_in({{"name", "root"}}, settings).value().name, "root@login.example.org");
  for (const auto* name : {"@staff", "@oidc:leads", "a\nb", ""})
    EXPECT_FALSE(oidc::person_in({{"name", name}}, settings)) << name;
}

class ProviderGroups : public testing::Test {
 protected:
  void SetUp() override {
    state_.apply(Project{"vision"});
    add("@oidc:students", gpus(1), false);
    add("@oidc:leads", gpus(4), true);
  }

  void add(const std::string& name, MilliGpus limit, std::optional<bool> manages) {
    state_.apply(
        control::add_member(root_, "vision", {name}, state_, {.limit = limit, .manages = manages})
            .value());
  }
  void remove(const std::string& name) {
    state_.apply(control::remove_member(root_, "vision", {name}, state_).value());
  }
  void sign_in_with(const std::vector<std::string>& groups) {
    for (const auto& project : control::follow_groups({"a@b"}, groups, state_))
      state_.apply(project);
  }
  [[nodiscard]] std::string place() const {
    for (const auto& each : state_.projects.at("vision").members) {
      if (each.name == "a@b")
        return to_text(each.limit.value_or(MilliGpus{})) + (each.manages ? " manager" : "");
    }
    return "none";
  }

 private:
  Caller root_{"root", std::nullopt, true};
  State state_;
};

TEST_F(ProviderGroups, AChangeToAGroupReachesItsPeopleAtOnce) {
  sign_in_with({"students", "leads", "cooks"});
  EXPECT_EQ(place(), "4 manager");
  remove("@oidc:leads");
  EXPECT_EQ(place(), "1");
  add("@oidc:students", gpus(2), false);
  EXPECT_EQ(place(), "2");
  remove("@oidc:students");
  EXPECT_EQ(place(), "none");
}

TEST_F(ProviderGroups, SomebodyAddedByNameStaysWhateverTheirGroupsAndKeepsNoRoleOfTheirs) {
  sign_in_with({"leads"});
  add("a@b", gpus(3), std::nullopt);
  sign_in_with({});
  EXPECT_EQ(place(), "3");
}

TEST(Sessions, TheDeadAreSweptOutAndAUserHasAHundred) {
  State state;
  state.apply(BrowserSession{.id = "expired", .user = "b", .expires_at = now});
  state.apply(BrowserSession{.id = "revoked", .user = "b", .token = "gone", .expires_at = never});
  for (int number = 1; number <= 101; ++number) {
    const BrowserSession session{
        .id = std::to_string(number), .user = "a", .expires_at = now + number * 1s};
    for (const auto& change : control::add_session(session, state, now)) state.apply(change);
  }
  EXPECT_EQ(state.sessions.size(), 100);
  EXPECT_FALSE(state.sessions.contains("1"));
}

}  // namespace
}  // namespace tranche
