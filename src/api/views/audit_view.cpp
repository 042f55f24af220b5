// A line of the audit log, with a sentence that says what was done.

#include <algorithm>
#include <map>

#include "api/views/views.h"
#include "core/text.h"

namespace tranche::api {
namespace {

/// By action. {it} and {part} are what its path named, and {changed} what it made or changed. Any
/// other word in braces is a key of its request. Its query and the keys that are left follow in
/// brackets.
const std::map<std::string_view, std::string_view>& audit_phrases() {
  static const std::map<std::string_view, std::string_view> phrases{
      {"createJob", "submitted {changed}"},
      {"updateJob", "changed {it}"},
      {"cancelJob", "cancelled {it}"},
      {"cancelJobs", "cancelled {changed}"},
      {"suspendJob", "paused {it}"},
      {"resumeJob", "resumed {it}"},
      {"retryJob", "retried {it}"},
      {"holdJob", "held {it}"},
      {"releaseJob", "released {it}"},
      {"requeueJob", "requeued {it}"},
      {"createReservation", "made the reservation {name}"},
      {"deleteReservation", "deleted the reservation {it}"},
      {"updateUser", "changed the user {it}"},
      {"removeUser", "removed the user {it}"},
      {"applySetup", "applied a set-up to {changed}"},
      {"discardJobFiles", "discarded the files of {it}"},
      {"createProject", "created the project {name}"},
      {"updateProject", "changed the project {it}"},
      {"deleteProject", "deleted the project {it}"},
      {"importProjects", "imported a list into {changed}"},
      {"addMember", "made {part} a member of {it}"},
      {"removeMember", "removed {part} from {it}"},
      {"createDepartment", "created the department {name}"},
      {"updateDepartment", "changed the department {it}"},
      {"deleteDepartment", "deleted the department {it}"},
      {"setPrice", "set the price of {it}"},
      {"grantCredits", "granted {amount} credits to {it}"},
      {"revokeCredits", "took {amount} credits back from {it}"},
      {"closeAccount", "closed the credit account of {it}"},
      {"createPool", "created the pool {name}"},
      {"updatePool", "changed the pool {it}"},
      {"deletePool", "deleted the pool {it}"},
      {"drainNode", "drained {it}"},
      {"resumeNode", "put {it} back in service"},
      {"releaseLocalDisk", "released a local disk of {it}"},
      {"createInstance", "created the instance {name}"},
      {"updateInstance", "changed the instance {it}"},
      {"deleteInstance", "deleted the instance {it}"},
      {"startInstance", "started the instance {it}"},
      {"stopInstance", "stopped the instance {it}"},
      {"rebootInstance", "rebooted the instance {it}"},
      {"suspendInstance", "paused the instance {it}"},
      {"resumeInstance", "resumed the instance {it}"},
      {"resizeInstance", "resized the instance {it} to {size}"},
      {"resetDisks", "reset the disks of {it}"},
      {"saveSnapshot", "saved the snapshot {part} of {it}"},
      {"deleteSnapshot", "deleted the snapshot {part} of {it}"},
      {"restoreSnapshot", "restored {it} from the snapshot {part}"},
      {"allocateGpu", "allocated {changed}"},
      {"updateGpu", "changed {it}"},
      {"releaseGpu", "released {it}"},
      {"attachGpu", "attached {it} to {instance}"},
      {"detachGpu", "detached {it}"},
      {"finishUpload", "added the image {changed}"},
      {"deleteImage", "deleted the image {it}"},
      {"logIn", "saved a login to the registry {it}"},
      {"logOut", "removed a login to the registry {it}"},
      {"createToken", "created the token {changed}"},
      {"revokeToken", "revoked the token {it}"},
      {"createAccessKey", "created the access key {changed}"},
      {"revokeAccessKey", "revoked the access key {it}"},
      {"createSignInLink", "made a sign-in link"},
      {"signIn", "signed in"},
      {"signOut", "signed out"},
      {"CreateVms", "created {changed}"},
      {"UpdateVm", "changed {VmId}"},
      {"DeleteVms", "deleted {VmIds}"},
      {"StartVms", "started {VmIds}"},
      {"StopVms", "stopped {VmIds}"},
      {"RebootVms", "rebooted {VmIds}"},
      {"CreateFlexibleGpu", "allocated {changed}"},
      {"UpdateFlexibleGpu", "changed {FlexibleGpuId}"},
      {"DeleteFlexibleGpu", "released {FlexibleGpuId}"},
      {"LinkFlexibleGpu", "attached {FlexibleGpuId} to {VmId}"},
      {"UnlinkFlexibleGpu", "detached {FlexibleGpuId}"},
      {"CreateTags", "tagged {ResourceIds}"},
      {"DeleteTags", "removed tags from {ResourceIds}"}};
  return phrases;
}

std::string as_words(const Json& value) {
  const auto of_one = [](const Json& it) {
    return it.is_string() ? it.get<std::string>() : to_text(it);
  };
  if (value.is_null()) return "none";
  if (value.is_boolean()) return value == true ? "yes" : "no";
  if (!value.is_array()) return of_one(value);
  std::vector<std::string> each;
  for (const auto& it : value) each.push_back(of_one(it));
  return join(each, ", ");
}

/// A long one was cut short, nearly always inside a text, and has "..." at its end.
Json body_of(const AuditRecord& audit) {
  const auto body = parse_json(audit.details);
  return body.is_object() ? body : parse_json(audit.details + "\"}");
}

/// Takes the next name of its path off a target, which has those and then its query's pairs, all
/// joined by spaces. Only the last name can have a space in it.
std::string take_name(std::string_view& target, bool is_last) {
  const auto first_space = target.find(' ');
  const auto equals = target.find('=', first_space);
  auto end = first_space;
  if (is_last) end = equals == std::string_view::npos ? equals : target.rfind(' ', equals);
  const auto name = target.substr(0, end);
  target = trim(target.substr(name.size()));
  return std::string(name);
}

std::string sentence_of(const AuditRecord& audit) {
  const auto known = audit_phrases().find(audit.action);
  auto phrase = known != audit_phrases().end() ? known->second : "changed {changed}";
  std::map<std::string, std::string> named{{"changed", join(audit.changed, ", ")}};
  std::string_view query = audit.target;
  const bool has_part = phrase.find("{part}") != std::string_view::npos;
  if (phrase.find("{it}") != std::string_view::npos) named["it"] = take_name(query, !has_part);
  if (has_part) named["part"] = take_name(query, true);

  auto body = body_of(audit);
  std::vector<std::string> rest;
  if (!query.empty()) rest.emplace_back(query);
  if (!body.is_object()) {
    if (!audit.details.empty()) rest.push_back(audit.details);
    body = Json::object();
  }
  auto sentence = audit.user + ' ';
  for (auto open = phrase.find('{'); open != std::string_view::npos; open = phrase.find('{')) {
    const std::string key(phrase.substr(open + 1, phrase.find('}') - open - 1));
    sentence += phrase.substr(0, open);
    sentence += named.contains(key) ? named.at(key) : as_words(body.value(key, Json("...")));
    body.erase(key);
    phrase.remove_prefix(phrase.find('}') + 1);
  }
  for (const auto& [key, value] : body.items()) {
    // For new work, clients send every switch that is off.
    if (value == false && audit.target.empty()) continue;
    auto name = key;
    std::ranges::replace(name, '_', ' ');
    rest.push_back(fmt::format("{}: {}", name, as_words(value)));
  }
  return fmt::format("{}{}{}.", sentence, phrase,
                     rest.empty() ? "" : " (" + join(rest, "; ") + ')');
}

}  // namespace

Json audit_view(const AuditRecord& audit) {
  return {{"number", audit.number},
          {"at", to_text(audit.at)},
          {"user", audit.user},
          {"action", audit.action},
          {"target", text_or_null(audit.target)},
          {"details", text_or_null(audit.details)},
          {"changed", audit.changed},
          {"summary", printable(sentence_of(audit))}};
}

}  // namespace tranche::api
