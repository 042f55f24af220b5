#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <utility>

namespace tranche {

/// The written form of each value of an enum, for the API and the store.
template <typename Enum, std::size_t Count>
using Names = std::array<std::pair<Enum, std::string_view>, Count>;

template <typename Enum, std::size_t Count>
constexpr std::string_view name_in(const Names<Enum, Count>& names, Enum value) {
  for (const auto& [candidate, name] : names) {
    if (candidate == value) return name;
  }
  return {};
}

template <typename Enum, std::size_t Count>
constexpr std::optional<Enum> value_in(const Names<Enum, Count>& names, std::string_view name) {
  for (const auto& [value, candidate] : names) {
    if (candidate == name) return value;
  }
  return std::nullopt;
}

}  // namespace tranche
