#pragma once

#include <map>
#include <mutex>
#include <string>

#include "launch/log_file.h"
#include "os/files.h"

namespace tranche::kube {

/// The lines of all a job's parts, in the order that they came, each after its part's rank. Any
/// thread may use it.
class MergedLog {
 public:
  /// It goes on with that file, if it is there.
  MergedLog(const os::Path& file, Bytes size);

  /// A line is kept back until it is whole, so that no other part's breaks into it.
  void append(int rank, std::string_view bytes);
  void end(int rank);

  /// Tells this copy from another server's, whose lines may be in another order.
  static std::string edition_of(const os::Path& file);

 private:
  void write_line(int rank);

  std::mutex mutex_;
  launch::LogWriter writer_;
  std::map<int, std::string> begun_lines_;
};

}  // namespace tranche::kube
