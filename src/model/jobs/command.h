#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

namespace tranche {

/// A program and its arguments. Copies share the words, so an array's tasks hold them once.
class Command {
 public:
  /// The most of one that a list of jobs has.
  static constexpr std::size_t bytes_in_a_list = 1000;

  Command() = default;
  Command(std::vector<std::string> words, bool is_cut = false)  // NOLINT(*-explicit-*)
      : words_(std::make_shared<const std::vector<std::string>>(std::move(words))),
        is_cut_(is_cut) {}
  Command(std::initializer_list<std::string> words) : Command(std::vector(words)) {}

  [[nodiscard]] const std::vector<std::string>& words() const;
  [[nodiscard]] bool empty() const { return words().empty(); }
  /// What it takes in memory.
  [[nodiscard]] std::size_t bytes() const;
  /// Whether these are only its first words.
  [[nodiscard]] bool is_cut() const { return is_cut_; }
  /// As a list has it.
  [[nodiscard]] Command cut_short() const;

 private:
  std::shared_ptr<const std::vector<std::string>> words_;
  bool is_cut_ = false;
};

}  // namespace tranche
