#pragma once

// What the headers of files of weights say. Nothing after a header is read.

#include <map>
#include <span>

#include "advisor/model.h"
#include "advisor/model_files.h"

namespace tranche::advisor {

/// The largest in use, with their vocabularies, are about a fifth of this.
inline constexpr std::uint64_t largest_header = std::uint64_t{64} << 20U;

struct Tensors {
  std::int64_t count = 0;
  std::int64_t elements = 0;
  Bytes size;
  /// As `Model::linear_edges`.
  std::int64_t linear_edges = 0;
  /// The size of those that are not plain floating-point numbers.
  Bytes quantised;

  /// GGUF's own: the architecture, and each of its figures that is one whole number.
  std::string architecture;
  std::map<std::string, std::uint64_t> figures;

  /// An element takes `bytes` for each `block` of them.
  struct Type {
    int block = 1;
    int bytes = 1;
    bool is_quantised = true;
  };
  Result<> add(std::string_view name, std::span<const std::uint64_t> shape, Type type);
};

// Each adds one file to `tensors`.
Result<> read_safetensors(ModelFiles& files, const std::string& name, Tensors& tensors);
Result<> read_gguf(ModelFiles& files, const std::string& name, Tensors& tensors);

/// For a header that is wrong in that way.
Failure bad_header(std::string_view what);

}  // namespace tranche::advisor
