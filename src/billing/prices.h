#pragma once

#include <span>

#include "model/state.h"

namespace tranche::billing {

/// More than this could overflow a day's charge for a whole node.
inline constexpr Credits highest_price = credits(1'000'000);

/// Likewise, for one CPU or GiB.
inline constexpr Credits highest_host_price = credits(1000);

[[nodiscard]] bool is_of_host(std::string_view subject);
/// Whether CPUs, memory or disk have had a price, or are to have one.
[[nodiscard]] bool has_host_prices(const Prices& prices);

/// Null if it has none then.
const Price* price_at(const Prices& prices, std::string_view subject, Time time);

/// By its size's price, or else by its part of its model's and by its CPUs and memory. Its disk is
/// paid for besides. What has no price is free.
Credits rate_at(const Prices& prices, const Rate& rate, Time time);

/// When that may next change after `time`.
Time next_change(const Prices& prices, const Rate& rate, Time time);

/// What a job pays while it has that grant.
Rate rate_of(const Job& job, const Grant& grant);
/// A job on several nodes has one charge, for all its parts.
Rate with_part(Rate whole, const Rate& part);
/// What an instance pays beside its flexible GPUs. Its size's price is paid through those, so it
/// covers the CPUs and memory only while the instance has them all.
Rate rate_of(const Instance& instance, std::span<const FlexibleGpu> gpus, bool is_running);
/// What a flexible GPU pays while it is used so.
Rate rate_of(const FlexibleGpu& gpu, Rate::Use use, const State& state);

/// What it is being charged, for itself and its flexible GPUs as each is used now.
Credits rate_now(const Instance& instance, const State& state, Time now);

/// What those would pay together.
Credits rate_of(std::span<const FlexibleGpu> gpus, Rate::Use use, const State& state, Time now);

}  // namespace tranche::billing
