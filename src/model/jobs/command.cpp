#include "model/jobs/command.h"

#include "core/text.h"

namespace tranche {

const std::vector<std::string>& Command::words() const {
  static const std::vector<std::string> none;
  return words_ ? *words_ : none;
}

std::size_t Command::bytes() const {
  std::size_t bytes = 0;
  for (const auto& word : words()) bytes += sizeof(std::string) + word.size();
  return bytes;
}

Command Command::cut_short() const {
  std::vector<std::string> first;
  std::size_t left = bytes_in_a_list;
  for (const auto& word : words()) {
    first.push_back(shortened(word, left, ""));
    if (word.size() >= left) return {std::move(first), true};
    left -= word.size() + 1;
  }
  return *this;
}

}  // namespace tranche
