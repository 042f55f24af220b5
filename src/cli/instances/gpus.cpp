#include "cli/output/print.h"
#include "cli/output/screens.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"
#include "core/text.h"

namespace tranche::cli {
namespace {

std::string gpus_screen(const Json& gpus) {
  std::vector<Row> rows{{"ID", "MODEL", "SIZE", "STATE", "INSTANCE", "PROJECT", "USER"}};
  for (const auto& gpu : gpus) {
    auto size = gpu.at("kind") == "whole" ? "whole" : shown_size(gpu.at("memory_mib"));
    if (!gpu.at("profile").is_null()) size = shown(gpu.at("profile"));
    rows.push_back({shown(gpu.at("id")), shown(gpu.at("model")), size, shown(gpu.at("state")),
                    shown(gpu.at("instance_name")), shown(gpu.at("project")),
                    shown(gpu.at("user"))});
  }
  return table(rows);
}

std::string gpu_screen(const Json& gpu) {
  auto text = gpus_screen(Json::array({gpu}));
  if (const auto rates = rates_of(gpu); !rates.empty()) text += '\n' + rates;
  if (gpu.at("delete_with_instance") == true && !gpu.at("instance").is_null())
    text += "\nIt is released when its instance is deleted.\n";
  if (gpu.at("state") == "attaching" || gpu.at("state") == "detaching") {
    text += fmt::format(
        "\nThat is done when {0} has stopped: tranche instance stop {0} && tranche instance start "
        "{0}\n",
        shown(gpu.at("instance_name")));
  }
  return text;
}

std::string catalog_screen(const Json& offers) {
  std::vector<Row> rows{{"MODEL", "MEMORY", "CARDS HERE", "MOST VCPUS", "MOST GiB", "GENERATIONS"}};
  std::string vgpus;
  for (const auto& offer : offers) {
    const auto generations =
        printable(join(offer.at("generations").get<std::vector<std::string>>(), ", "));
    rows.push_back({shown(offer.at("model")), shown_size(offer.at("memory_mib")),
                    shown(offer.at("cards")), shown(offer.at("max_vcpus")),
                    shown(offer.at("max_memory_gib")), generations.empty() ? "any" : generations});
    if (const auto types = offer.value("vgpus", std::vector<std::string>()); !types.empty())
      vgpus +=
          fmt::format("vGPUs of {}: {}\n", shown(offer.at("model")), printable(join(types, ", ")));
  }
  return table(rows) + (vgpus.empty() ? "" : '\n' + vgpus);
}

Result<int> present(Session& session, const Result<Json>& value,
                    std::string (*screen)(const Json&) = gpu_screen) {
  session.present(TRY(value), screen);
  return 0;
}

Result<int> catalog(Session& session, const Arguments& /*typed*/) {
  return present(session, session.get({{"gpu-catalog"}}), catalog_screen);
}

Result<int> list_gpus(Session& session, const Arguments& typed) {
  return present(session, session.get({{"gpus"}, typed.fields}), gpus_screen);
}

Result<int> show_gpu(Session& session, const Arguments& typed) {
  return present(session, session.get({{"gpus", typed.name()}}));
}

Result<int> allocate(Session& session, const Arguments& typed) {
  auto body = body_of(typed.fields);
  body["delete_with_instance"] = typed.has("delete_with_instance");
  return present(session, session.call("POST", {{"gpus"}}, body));
}

Result<int> attach_to(Session& session, const Arguments& typed) {
  return present(session, session.call("POST", {{"gpus", typed.name(), "attach"}},
                                       {{"instance", typed.operands.at(1)}}));
}

Result<int> detach(Session& session, const Arguments& typed) {
  return present(session, session.call("POST", {{"gpus", typed.name(), "detach"}}));
}

Result<int> set_gpu(Session& session, const Arguments& typed) {
  if (typed.toggles.size() != 1) {
    return fail(Code::invalid_argument,
                "say what to change.\nGive one of --delete-with-instance and --keep.");
  }
  return present(session, session.call("PATCH", {{"gpus", typed.name()}},
                                       {{"delete_with_instance", !typed.has("keep")}}));
}

Result<int> release(Session& session, const Arguments& typed) {
  return present(session, session.call("DELETE", {{"gpus", typed.name()}}), [](const Json& gone) {
    return fmt::format("released {}\n", shown(gone.at("id")));
  });
}

}  // namespace

Noun gpu_noun() {
  constexpr auto id = operand("ID", "From `tranche gpu list`");
  constexpr Flag goes{"--delete-with-instance", "Release it when its instance is deleted"};
  return {"gpu",
          "Flexible GPUs: reserve one for a project, and attach it to instances",
          {{"catalog", "List the models, and the instances that each suits", catalog},
           {"list",
            "List your projects' flexible GPUs",
            list_gpus,
            {value("--project", "NAME", "Only this project's")}},
           {"show", "Show a flexible GPU", show_gpu, {id}},
           {"allocate",
            "Reserve a card, a share, a partition or a vGPU",
            allocate,
            {required_value("--model", "MODEL", "From `tranche gpu catalog`"),
             value("--gpu-memory", "SIZE", "A share of this size, in place of a whole card"),
             value("--mig", "PROFILE", "One MIG partition, such as 1g.10gb"),
             value("--vgpu", "TYPE", "A vGPU for a VM, such as A10-4Q"),
             value("--zone", "ZONE", "Where (default: any that has room)"),
             value("--project", "NAME", "The project that it counts against (default: your first)"),
             goes}},
           {"attach",
            "Give a flexible GPU to an instance; if that runs, at its next stop",
            attach_to,
            {id, operand("INSTANCE", "Its name or id")}},
           {"detach",
            "Take a flexible GPU from its instance; if that runs, at its next stop",
            detach,
            {id}},
           {"set",
            "Say whether a flexible GPU is kept when its instance is deleted",
            set_gpu,
            {id, goes, {"--keep", "Keep it when its instance is deleted"}}},
           {"release", "Give up a flexible GPU that is attached to nothing", release, {id}}}};
}

}  // namespace tranche::cli
