// `tranche` with no server in it, for a machine that only uses one.

#include "cli/parser/command_line.h"

int main(int argc, char** argv) {
  return tranche::cli::dispatch({argv + (argc > 0 ? 1 : 0), argv + argc}, nullptr);
}
