#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

namespace tranche::cli {

/// Writes a command's output on a thread of its own, so that a slow reader holds up no signal.
class StreamOutput {
 public:
  StreamOutput();
  /// What is still unwritten is dropped.
  ~StreamOutput();
  StreamOutput(const StreamOutput&) = delete;
  StreamOutput& operator=(const StreamOutput&) = delete;

  void push(int fd, std::string_view bytes);

  struct Progress {
    std::size_t unwritten = 0;
    /// By descriptor: the `errno` of a write that has failed. Nothing more is written there.
    std::map<int, int> failures;
  };
  Progress progress();
  /// Becomes readable when there has been more.
  [[nodiscard]] int bell() const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace tranche::cli
