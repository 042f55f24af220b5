#pragma once

// What is stored of prices, charges and credits. src/billing has the rules between them.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "core/calendar.h"
#include "model/projects/people.h"

namespace tranche {

/// The subjects of the prices of one CPU, and of one GiB of host memory and of disk.
inline constexpr const char* cpu_subject = "cpu";
inline constexpr const char* memory_subject = "memory";
inline constexpr const char* disk_subject = "disk";
inline constexpr std::array host_subjects{cpu_subject, memory_subject, disk_subject};
/// Stands for the model in a charge that is for no GPU.
inline constexpr const char* host_model = "host";

struct Price {
  /// A model, for one whole card; a size, for all of it but its disk; or one of `host_subjects`.
  std::string subject;
  Time from;
  /// Absent where an earlier price is taken away.
  std::optional<Credits> per_hour;
  /// For a flexible GPU that is unused.
  Credits reserved_per_hour;
};

/// By subject, and then by the time from which each applies.
using Prices = std::map<std::string, std::map<Time, Price>, std::less<>>;

/// GPU-hours in each period.
struct Budget {
  GpuTime hours;
  Period period = Period::month;

  bool operator==(const Budget&) const = default;
  /// By what each comes to in a day.
  friend bool operator<(const Budget& one, const Budget& other) {
    const auto daily = [](const Budget& it) {
      if (it.period == Period::day) return it.hours;
      return it.hours / (it.period == Period::week ? 7 : 30);
    };
    return daily(one) < daily(other);
  }
};

/// All that a charge depends on, but for the time.
struct Rate {
  /// `free` is for a paused job, and for a reservation that its project may not use.
  enum class Use : std::uint8_t { active, reserved, free };

  std::string project;
  std::string user;
  std::string model;
  MilliGpus counts;
  Use use = Use::active;
  /// The size that it came with, if any. It is one of `parts` equal parts of that size's GPUs.
  std::string size;
  int parts = 1;
  /// The instance that has the flexible GPU, whose cost it adds to. The ledger does not keep it.
  std::string instance;
  /// What it pays for beside its GPUs. The ledger keeps only what those come to in an hour.
  MilliCpus cpus;
  Bytes memory;
  Bytes disk;
  /// How many times it has its size: once on each node of a job.
  int nodes = 1;

  friend bool operator==(const Rate&, const Rate&) = default;
};

inline constexpr Names<Rate::Use, 3> use_names{{
    {Rate::Use::active, "active"},
    {Rate::Use::reserved, "reserved"},
    {Rate::Use::free, "free"},
}};

/// What the driver saw of GPUs that were held.
struct Measured {
  /// At each moment, the larger of the memory and the time that was used.
  GpuTime used;
  GpuTime busy;
  /// How much was held while the driver said how busy it was.
  GpuTime timed;
  /// The memory that was in use, in cards' worth. Absent if any of the time is from before that was
  /// kept apart.
  std::optional<GpuTime> memory = GpuTime{};

  Measured& operator+=(const Measured& more) {
    return *this = {used + more.used, busy + more.busy, timed + more.timed,
                    memory && more.memory ? std::optional(*memory + *more.memory) : std::nullopt};
  }
};

/// The running meter of one attempt, instance or flexible GPU. It counts by the machine's uptime,
/// so that a step of the clock changes only which day and price later seconds have.
struct OpenCharge {
  /// "job-12.1", "i-0a1b2c3d" or "fgpu-0a1b2c3d".
  std::string holder;
  Rate rate;
  std::string boot_id;
  /// When the first second that is not in the ledger begins, by both clocks.
  Time since;
  Duration uptime{};
  /// How long after that it was last seen, which is all that is charged if the machine goes down.
  Duration seen_for{};
  /// What is owed below a millionth of a credit, in 3600ths of one.
  std::int64_t carry = 0;
  Measured measured;
};

/// One line of the ledger, which is only ever added to.
struct Entry {
  enum class Kind : std::uint8_t { charge, grant, closing };

  Kind kind = Kind::charge;
  /// A charge is for `seconds` from then, which all begin on one day and at one price.
  Time at;
  std::string day;
  std::string holder;
  /// Any other kind has only the project, and the user who did it.
  Rate rate;
  std::int64_t seconds = 0;
  Credits per_hour;
  /// Negative for a charge.
  Credits amount;
  /// Afterwards. Absent while the project has no account.
  std::optional<Credits> balance;
  Measured measured;
  std::string note;
  /// Its place in the ledger, once it has been read back.
  std::int64_t number = 0;

  [[nodiscard]] GpuTime held() const {
    return gpu_time(rate.counts, std::chrono::seconds(seconds));
  }
};

inline constexpr Names<Entry::Kind, 3> entry_kind_names{{
    {Entry::Kind::charge, "charge"},
    {Entry::Kind::grant, "grant"},
    {Entry::Kind::closing, "closing"},
}};

/// Charges added up. A key that is empty stands for any.
struct Usage {
  std::string day;
  std::string project;
  std::string user;
  std::string model;
  std::string holder;
  GpuTime active;
  GpuTime reserved;
  Measured measured;
  Credits active_credits;
  Credits reserved_credits;
  /// Its project's at present. The store does not keep it.
  std::string department;

  static Usage of(const Entry& charge) {
    const auto& rate = charge.rate;
    Usage usage{charge.day, rate.project, rate.user, rate.model, charge.holder};
    const bool is_active = rate.use == Rate::Use::active;
    (is_active ? usage.active : usage.reserved) = charge.held();
    (is_active ? usage.active_credits : usage.reserved_credits) -= charge.amount;
    usage.measured = charge.measured;
    return usage;
  }
};

/// Where a project's entries have brought it. It is committed with each of them.
struct Balance {
  std::string project;
  /// Absent until it is first granted credits.
  std::optional<Credits> credits;
  /// What it has had in use on each of the last days.
  std::map<std::string, GpuTime> by_day;
  /// By user: what rows of imported lists have granted.
  std::map<std::string, Credits> imported;
  /// By what is running out: the least time left that it has been warned of.
  std::map<std::string, Duration> warned;
};

/// What one user has been charged in one project. It is committed with each of their entries.
struct Spending {
  std::string project;
  std::string user;
  /// As their work last had it, to find their groups' budgets by.
  UnixIdentity identity;
  Credits credits;
  /// As in a balance.
  std::map<std::string, GpuTime> by_day;
};

/// A project's name and a user's.
using MemberKey = std::pair<std::string, std::string>;

/// News of a project's credits or GPU-hours, kept until the webhook has taken it.
struct Notice {
  /// They sort by time.
  std::string id;
  std::string project;
  /// "credits-low", "credits-spent", "gpu-hours-low" or "gpu-hours-spent".
  std::string event;
  std::string message;
  Duration left{};
  Time at;
};

}  // namespace tranche
