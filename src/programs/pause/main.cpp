// Freezes and thaws sandboxes for the server, and is the only program that makes CUDA's checkpoint
// calls. It is a program of its own so that a hung driver hangs nothing else, and so that whatever
// it has begun is finished or undone though the server dies.
//
//   tranche-pause step FOLDER   takes the step that is ordered in that attempt's folder
//   tranche-pause hold FOLDER   holds the attempts in that folder for moments, as its input says

#include <cstdio>
#include <vector>

#include "programs/pause/holds.h"
#include "programs/pause/step.h"

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  if (argc != 3 || (arguments[1] != "step" && arguments[1] != "hold")) {
    fmt::print(stderr, "usage: tranche-pause step|hold FOLDER\n");
    return 2;
  }
  if (arguments[1] == "hold") {
    tranche::pausing::serve_holds(arguments[2]);
    return 0;
  }
  // Its input ends once it has been sheltered. A child that it made before then would not be.
  (void)std::getchar();
  const auto taken = tranche::pausing::take_step(tranche::local::Bundle(arguments[2]));
  if (!taken) fmt::print(stderr, "tranche-pause: {}\n", taken.error().message);
  return taken ? 0 : 1;
}
