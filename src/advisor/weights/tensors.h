#pragma once

// What the headers of files of weights say. No weights are read.

#include <map>
#include <span>

#include "advisor/architecture/structure.h"
#include "advisor/model_files.h"
#include "core/json.h"
#include "core/quantity.h"

namespace tranche::advisor {

/// The largest in use, with their vocabularies, are about a fifth of this.
inline constexpr std::uint64_t largest_header = std::uint64_t{64} << 20U;

struct Tensor {
  /// `bytes` hold a `block` of elements.
  struct Type {
    int block = 1;
    int bytes = 1;
    bool is_integer = false;
    bool is_signed = true;

    [[nodiscard]] int bits() const { return bytes * 8 / block; }
  };

  Type type;
  std::size_t dimensions = 0;
  std::int64_t elements = 0;
  /// The length of its last dimension.
  std::int64_t columns = 0;
};

struct Tensors {
  std::map<std::string, Tensor, std::less<>> by_name;
  std::int64_t elements = 0;
  Bytes size;
  /// GGUF's own figures, as the config that catalog/architectures/gguf.txt reads.
  Json header = Json::object();
  /// Of compressed-tensors' packed weights, by the shape that is stored beside the first of them.
  std::optional<int> packed_bits;

  Result<> add(const std::string& name, std::span<const std::uint64_t> shape, Tensor::Type type);
};

// Each adds one file to `tensors`.
Result<> read_safetensors(ModelFiles& files, const std::string& name, Tensors& tensors);
Result<> read_gguf(ModelFiles& files, const std::string& name, Tensors& tensors);

/// For a header that is wrong in that way.
Failure bad_header(std::string_view what);

/// What tensors hold, once packed ones are unpacked and their scales are set aside.
struct Unpacked {
  std::int64_t parameters = 0;
  bool is_quantised = false;
  /// One whose packing is not known, and has been guessed.
  std::string unknown;
};

/// Of safetensors, which has no type for a number of 4 bits. `bits` is the config's word.
Unpacked unpack(const Tensors& tensors, std::optional<int> bits);

}  // namespace tranche::advisor
