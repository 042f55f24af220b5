#include <set>

#include "advisor/frameworks.h"
#include "catalog/sizes.h"
#include "cli/advice/offers.h"
#include "cli/output/print.h"
#include "cli/parser/verbs.h"
#include "core/text.h"

namespace tranche::cli {
namespace {

Result<Json> status_for(Session& session, const char* flags) {
  auto status = session.get({{"status"}});
  if (status || !session.lost_contact()) return status;
  return fail(Code::invalid_argument, "no server answers, so it cannot say what it has.\nGive {}.",
              flags);
}

Result<std::string> model_of_size(Session& session, const std::string& typed) {
  const auto name = lowercase(trim(typed));
  std::set<std::string> models;
  const auto offers = TRY(offers_for(session));
  for (const auto& offer : offers.sizes) {
    if (offer.size.name == name || without_prefix(offer.size.name) == name)
      models.insert(offer.model);
  }
  if (models.size() == 1) return *models.begin();
  if (models.empty() && !offers.are_of_a_server) {
    return fail(Code::invalid_argument,
                "no server answers, and \"{}\" is none of the catalog's own sizes.\nGive --driver "
                "and --gpu-model.",
                printable(typed));
  }
  if (models.empty())
    return fail(Code::invalid_argument,
                "there is no size \"{}\" with a GPU.\nSee them: tranche sizes", printable(typed));
  return fail(Code::ambiguous_name, "two sizes are called {0}.\nWrite aws:{0} or ecs:{0}.", name);
}

Result<std::string> model_in(Session& session, const Fields& fields) {
  if (fields.size() - fields.count("driver") > 1)
    return fail(Code::invalid_argument,
                "--size, --gpu-model and --capability each name a card.\nGive one of them.");
  if (fields.contains("size")) return model_of_size(session, fields.at("size"));
  if (fields.contains("gpu_model"))
    return TRY(Catalog::built_in()).canonical_name(fields.at("gpu_model"));
  const auto status = TRY(status_for(session, "--driver and --gpu-model"));
  std::set<std::string> models;
  for (const auto& card : status.at("cards")) models.insert(shown(card.at("model")));
  if (models.size() == 1) return *models.begin();
  return fail(Code::invalid_argument,
              "the server has several models of card.\nGive a --size, or a --gpu-model from: {}.",
              join({models.begin(), models.end()}, ", "));
}

Result<advisor::Platform> platform_in(Session& session, const Fields& fields,
                                      const advisor::Frameworks& facts) {
  advisor::Platform platform{.card = "that card"};
  if (fields.contains("capability") && fields.size() == 1 + fields.count("driver")) {
    platform.capability = fields.at("capability");
  } else {
    platform.card = TRY(model_in(session, fields));
    platform.capability = facts.capability_of(platform.card).value_or("");
  }
  if (platform.capability.empty()) {
    return fail(Code::invalid_argument,
                "the catalog has no {}.\nGive its --capability instead, as printed by: nvidia-smi "
                "--query-gpu=compute_cap --format=csv",
                platform.card.substr(0, 100));
  }
  platform.driver = fields.contains("driver")
                        ? std::string(trim(fields.at("driver")))
                        : shown(TRY(status_for(session, "--driver")).at("driver_version"));
  return platform;
}

std::string advice_screen(const Json& advice) {
  auto text = shown(advice.at("reason")) + '\n';
  if (advice.at("supported") == true)
    text += fmt::format("\n    {}\n\n", shown(advice.at("command")));
  for (const auto& note : advice.at("notes")) text += fmt::format("Note: {}\n", shown(note));
  return text;
}

Result<int> advise(Session& session, const Arguments& typed) {
  const auto facts = TRY(advisor::Frameworks::built_in());
  const auto platform = TRY(platform_in(session, typed.fields, facts));
  const auto advice = TRY(facts.advise(typed.name(), platform));
  const auto known = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  session.present({{"framework", advice.framework},
                   {"supported", !advice.command.empty()},
                   {"command", known(advice.command)},
                   {"reason", advice.reason},
                   {"version", known(advice.version)},
                   {"cuda", known(advice.cuda)},
                   {"driver", platform.driver},
                   {"driver_cuda", known(advice.driver_cuda)},
                   {"capability", platform.capability},
                   {"notes", advice.notes}},
                  advice_screen);
  return 0;
}

}  // namespace

Verb advise_verb() {
  return {
      "advise",
      "Say which build of a framework suits a driver and a card",
      advise,
      {operand("FRAMEWORK",
               "pytorch, tensorflow, jax, nvcc, cuda-toolkit, or for R xgboost or keras"),
       value("--size", "TYPE", "For the card of this size"),
       value("--gpu-model", "MODEL", "For this card (default: the server's, if it has one model)"),
       value("--capability", "N.N", "For a card of this compute capability"),
       value("--driver", "VERSION", "Such as 580.65.06 (default: the server's)")}};
}

}  // namespace tranche::cli
