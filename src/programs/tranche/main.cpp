#include <fcntl.h>
#include <unistd.h>

#include "cli/parser/command_line.h"
#include "config/config.h"
#include "programs/tranche/server_verbs.h"
#include "server/serve.h"

int main(int argc, char** argv) {
  // A closed standard stream would be filled by the first socket or file that is opened.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) return 1;
  }
  using namespace tranche::cli;
  return dispatch({argv + (argc > 0 ? 1 : 0), argv + argc},
                  {tranche::server::serve, tranche::Config::describe, doctor_verb(), backup_verbs(),
                   store_noun()});
}
