#include "cli/output/screens.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"
#include "os/files.h"

namespace tranche::cli {
namespace {

Result<int> export_setup(Session& session, const Arguments& /*typed*/) {
  const auto setup = TRY(session.get({{"setup"}}));
  session.wants_json() ? print_json(setup) : print(setup.at("text").get<std::string>());
  return 0;
}

std::string applied_screen(const Json& done) {
  const std::map<std::string, char> marks{{"add", '+'}, {"change", '~'}, {"remove", '-'}};
  std::string text;
  for (const auto& change : done.at("changes")) {
    text += fmt::format("{} {}\n", marks.at(change.at("action")), shown(change.at("subject")));
    for (const auto& detail : change.at("details")) text += "    " + shown(detail) + '\n';
  }
  const auto count = counted(done.at("changes").size(), "change");
  if (text.empty()) {
    text = "No changes: the set-up is as the file says.\n";
  } else {
    text += done.at("dry_run") == true
                ? fmt::format("\nThat is {} to make. Nothing was changed.\n", count)
                : fmt::format("\nMade {}.\n", count);
  }
  auto warnings = done.at("warnings");
  if (auto kept = done.at("kept"); !kept.empty()) {
    constexpr std::ptrdiff_t most_named = 10;
    const auto more = std::ssize(kept) - most_named;
    if (more > 0) kept.erase(kept.begin() + most_named, kept.end());
    warnings.push_back(fmt::format("not in the file, and kept: {}{}.\nTo remove them, add --prune.",
                                   list_of(kept, shown),
                                   more > 0 ? fmt::format(", and {} more", more) : ""));
  }
  return text + notes(warnings);
}

Result<int> apply_setup(Session& session, const Arguments& typed) {
  const bool is_piped = typed.name() == "-";
  const auto source = is_piped ? "standard input" : printable(typed.name());
  const auto text =
      TRY(is_piped ? os::read_to_end(STDIN_FILENO, source) : os::read_named_file(typed.name()));
  // A request would have U+FFFD in place of what is not UTF-8, and the server would take that.
  const std::string sent = parse_json(to_text(Json(text)));
  if (sent != text) {
    return fail(Code::invalid_argument, "{}:{}: this is not UTF-8.\nSave the file as UTF-8.",
                source, std::count(text.begin(), std::ranges::mismatch(text, sent).in1, '\n') + 1);
  }
  const Json request{{"text", text},
                     {"source", source},
                     {"prune", typed.has("prune")},
                     {"dry_run", typed.has("dry_run")}};
  session.present(TRY(session.call("POST", {{"setup"}}, request)), applied_screen);
  return 0;
}

}  // namespace

std::vector<Verb> setup_verbs() {
  return {{"export", "Print departments, projects, members, limits, prices and windows as TOML",
           export_setup},
          {"apply",
           "Make the set-up what a file says, all or nothing, and show the difference",
           apply_setup,
           {operand("FILE", "TOML, as `tranche export` prints it, or - for standard input"),
            {"--dry-run", "Only show the difference"},
            {"--prune", "Remove what the file does not have"}}}};
}

}  // namespace tranche::cli
