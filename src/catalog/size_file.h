#pragma once

#include <map>
#include <string>
#include <vector>

#include "catalog/sizes.h"

namespace tranche {

/// What catalog/sizes.toml and an operator's file have said so far.
struct SizeFiles {
  /// By name in lower case: what each size of the family starts from.
  std::map<std::string, ListedSize> families;
  /// Their names have no prefix.
  std::vector<ListedSize> sizes;
  /// The names, in lower case, of hidden sizes that no file defines.
  std::vector<std::string> hidden;

  /// Adds, changes and hides what one more file says.
  Result<> read(std::string_view text, const std::string& source, const Catalog& models);
};

/// Whether that name, in lower case and with or without a prefix, is the size's.
bool answers_to(const Size& size, std::string_view name);

}  // namespace tranche
