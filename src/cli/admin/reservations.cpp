#include "cli/output/screens.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"

namespace tranche::cli {
namespace {

std::string reservation_screen(const Json& window) {
  return windows_table(Json::array({window})) + notes(window.at("warnings"));
}

Result<int> create_reservation(Session& session, const Arguments& typed) {
  auto body = body_of(typed.fields);
  body["name"] = typed.name();
  session.present(TRY(session.call("POST", {{"reservations"}}, body)), reservation_screen);
  return 0;
}

Result<int> show_reservation(Session& session, const Arguments& typed) {
  session.present(TRY(session.get({{"reservations", typed.name()}})), reservation_screen);
  return 0;
}

Result<int> list_reservations(Session& session, const Arguments& typed) {
  session.present(TRY(session.get({{"reservations"}, typed.fields})), windows_table);
  return 0;
}

Result<int> delete_reservation(Session& session, const Arguments& typed) {
  session.present(
      TRY(session.call("DELETE", {{"reservations", typed.name()}})),
      [](const Json& deleted) { return fmt::format("deleted {}\n", shown(deleted.at("name"))); });
  return 0;
}

}  // namespace

Noun reservation_noun() {
  constexpr auto name = operand("NAME", "The reservation, or a planned drain");
  return {
      "reservation",
      "Keep cards for a class or a deadline",
      {{"create",
        "Keep cards for one project for a time",
        create_reservation,
        {operand("NAME", "What to call it"),
         required_value("--project", "NAME", "Whose they are then"),
         required_value("--gpus", "N", "How many whole cards"),
         value("--gpu-model", "MODEL", "Only cards of this model"),
         required_value("--start", "TIME", R"(Such as "2027-01-15 09:00", "tuesday 14:00" or +2h)"),
         required_value("--duration", "DURATION", "For how long"),
         value("--repeat", "weekly", "Again each week, at the same hour")}},
       {"list",
        "List the reservations and the planned drains",
        list_reservations,
        {value("--project", "NAME", "Only this project's")}},
       {"show", "Show one, with what is in its way", show_reservation, {name}},
       {"delete", "Delete one; what runs in it goes on", delete_reservation, {name}}}};
}

}  // namespace tranche::cli
