#pragma once

#include <csignal>
#include <thread>

#include <gtest/gtest.h>

#include "os/process.h"
#include "store/postgres.h"
#include "tests/unit/scratch.h"

namespace tranche::test {

/// One server for all the tests, started when the first needs it.
class Postgres {
 public:
  /// The URL of a new, empty database. Absent if there is no PostgreSQL here.
  static std::optional<std::string> new_database() {
    static Postgres server;
    if (server.pid_ == 0) return std::nullopt;
    const auto name = fmt::format("test{}", ++server.count_);
    auto database = store::open_postgres(server.url_of("postgres"));
    for (int tries = 0; !database && tries < 1200; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      database = store::open_postgres(server.url_of("postgres"));
    }
    EXPECT_TRUE(database.value()->execute("CREATE DATABASE " + name));
    return server.url_of(name);
  }

  Postgres(const Postgres&) = delete;
  Postgres& operator=(const Postgres&) = delete;

 private:
  Postgres() {
    const auto script = os::environment_variable("TRANCHE_TEST_POSTGRES");
    if (script.empty()) return;
    pid_ = os::spawn({{script, scratch_.path, "-F"}, {fmt::format("PATH={}", os::system_path)}})
               .value();
  }

  ~Postgres() {
    if (pid_ != 0 && kill(pid_, SIGQUIT) == 0) os::wait_for(pid_);
  }

  [[nodiscard]] std::string url_of(const std::string& name) const {
    return fmt::format("postgresql://postgres@/{}?host={}", name, scratch_.path.native());
  }

  Scratch scratch_;
  pid_t pid_ = 0;
  int count_ = 0;
};

/// Call it in SetUp.
inline void need_postgres(std::string& url) {
  url = Postgres::new_database().value_or("");
  if (!url.empty()) return;
  ASSERT_EQ(os::environment_variable("CI"), "") << "under CI only a GPU test may skip";
  GTEST_SKIP() << "needs PostgreSQL: install it or micromamba, and run scripts/test";
}

}  // namespace tranche::test
