// A line of the audit log, with a sentence that says what was done.

#include <algorithm>
#include <map>

#include "api/views/views.h"
#include "core/text.h"

namespace tranche::api {
namespace {

/// By action. {it} and {part} are what its path named, and {changed} what it made or changed. Any
/// other word in braces is a key of its request. The keys that are left follow in brackets.
const std::map<std::string_view, std::string_view>& audit_phrases() {
  static const std::map<std::string_view, std::string_view> phrases{
      {"createJob", "submitted {changed}"},
      {"updateJob", "changed {it}"},
      {"cancelJob", "cancelled {it}"},
      {"cancelJobs", "cancelled {changed}"},
      {"suspendJob", "paused {it}"},
      {"resumeJob", "resumed {it}"},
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

using Particulars = std::map<std::string, std::string, std::less<>>;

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

/// Its target is the path's names and then the query's pairs, all joined by spaces.
Particulars particulars_of(const AuditRecord& audit) {
  Particulars all;
  std::string key = "it";
  for (auto word : split(audit.target, ' ')) {
    if (const auto equals = word.find('='); equals != std::string_view::npos) {
      key = word.substr(0, equals);
      word.remove_prefix(equals + 1);
    } else if (key == "it" && all.contains(key)) {
      key = "part";
    }
    all[key] += fmt::format("{}{}", all[key].empty() ? "" : " ", word);
  }
  // One that was cut short is no JSON.
  if (const auto body = parse_json(audit.details); body.is_object()) {
    for (const auto& [name, value] : body.items()) all[name] = as_words(value);
  }
  return all;
}

std::string sentence_of(const AuditRecord& audit) {
  const auto known = audit_phrases().find(audit.action);
  auto phrase = known != audit_phrases().end() ? known->second : "changed {changed}";
  auto left = particulars_of(audit);
  auto sentence = audit.user + ' ';
  for (auto open = phrase.find('{'); open != std::string_view::npos; open = phrase.find('{')) {
    const auto key = phrase.substr(open + 1, phrase.find('}') - open - 1);
    const auto given = left.extract(std::string(key));
    sentence += fmt::format("{}{}", phrase.substr(0, open),
                            given ? given.mapped() : join(audit.changed, ", "));
    phrase.remove_prefix(phrase.find('}') + 1);
  }
  std::vector<std::string> rest;
  for (const auto& [key, value] : left) {
    auto name = key;
    std::ranges::replace(name, '_', ' ');
    rest.push_back(fmt::format("{}: {}", name, value));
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
