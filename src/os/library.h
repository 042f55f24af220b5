#pragma once

#include <string>

#include "core/result.h"
#include "os/files.h"

namespace tranche::os {

/// A shared library, loaded for the life of the process.
class Library {
 public:
  static Result<Library> open(const std::string& name);

  template <typename Function>
  Result<> bind(const char* symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(TRY(find(symbol)));
    return {};
  }

  /// Where the loader found it.
  [[nodiscard]] Path path() const;

 private:
  explicit Library(void* handle) : handle_(handle) {}
  [[nodiscard]] Result<void*> find(const char* symbol) const;

  void* handle_;
};

}  // namespace tranche::os
