#include "cli/parser/command_line.h"
#include "config/config.h"
#include "programs/tranche/server_verbs.h"
#include "server/serve.h"

int main(int argc, char** argv) {
  using namespace tranche::cli;
  const ServerCommands server{tranche::server::serve, tranche::Config::describe, doctor_verb(),
                              backup_verbs(), store_noun()};
  return dispatch({argv + (argc > 0 ? 1 : 0), argv + argc}, &server);
}
