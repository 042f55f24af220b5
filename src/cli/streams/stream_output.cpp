#include "cli/streams/stream_output.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

#include "cli/streams/wide_pipe.h"
#include "os/fd.h"

namespace tranche::cli {

struct StreamOutput::Shared {
  std::mutex mutex;
  std::condition_variable has_work;
  std::deque<std::pair<int, std::string>> waiting;
  Progress progress;
  bool is_over = false;
  os::Bell bell;

  void write_all() {
    constexpr std::size_t usual_pipe = 65'536;
    bool has_widened = false;
    std::unique_lock locked(mutex);
    while (true) {
      has_work.wait(locked, [&] { return is_over || !waiting.empty(); });
      if (is_over) return;
      const auto [fd, bytes] = std::move(waiting.front());
      waiting.pop_front();
      const bool has_failed = progress.failures.contains(fd);
      locked.unlock();
      if (bytes.size() > usual_pipe && !std::exchange(has_widened, true)) widen_pipe(fd);
      const int error = has_failed || os::write_all(fd, bytes) ? 0 : errno;
      locked.lock();
      if (error != 0) progress.failures[fd] = error;
      progress.unwritten -= bytes.size();
      bell.ring();
    }
  }
};

StreamOutput::StreamOutput() : shared_(std::make_shared<Shared>()) {
  // It is never joined, since a reader may never read.
  std::thread([shared = shared_] { shared->write_all(); }).detach();
}

StreamOutput::~StreamOutput() {
  const std::scoped_lock locked(shared_->mutex);
  shared_->is_over = true;
  shared_->has_work.notify_one();
}

void StreamOutput::push(int fd, std::string_view bytes) {
  std::string copy(bytes);
  {
    const std::scoped_lock locked(shared_->mutex);
    shared_->waiting.emplace_back(fd, std::move(copy));
    shared_->progress.unwritten += bytes.size();
  }
  shared_->has_work.notify_one();
}

StreamOutput::Progress StreamOutput::progress() {
  const std::scoped_lock locked(shared_->mutex);
  shared_->bell.quiet();
  return shared_->progress;
}

int StreamOutput::bell() const {
  return shared_->bell.fd();
}

}  // namespace tranche::cli
