#include "cli/advice/offers.h"

#include <array>
#include <cmath>

#include "catalog/sizes.h"
#include "cli/output/print.h"

namespace tranche::cli {
namespace {

Result<Offers> built_in_offers() {
  const auto catalog = TRY(Catalog::built_in());
  const auto sizes = TRY(SizeCatalog::load(catalog));
  Offers offers;
  for (const auto& [size, facts] : sizes.all(std::array{Node{}})) {
    if (size.gpus > 0)
      offers.sizes.push_back({{size.name, size.gpus, facts.memory_per_gpu}, size.gpu.model});
  }
  return offers;
}

}  // namespace

Result<Offers> offers_for(Session& session, const std::optional<std::string>& project) {
  http::Target target{{"sizes"}};
  if (project) target.query["project"] = *project;
  const auto listed = session.get(target);
  if (!listed && session.lost_contact()) return built_in_offers();
  Offers offers{.are_of_a_server = true};
  if (!listed) return Failure(listed.error());
  for (const auto& size : *listed) {
    if (size.at("gpus") == 0) continue;
    const auto memory =
        mib(std::llround(optional_at<double>(size, "gpu_memory_gib").value_or(0) * 1024));
    offers.sizes.push_back(
        {{size.at("name"), size.at("gpus"), memory,
          parse_credits(shown(size.value("credits_per_hour", Json()))).value_or(Credits{})},
         size.at("gpu_model"),
         size.at("may_run") == true});
  }
  return offers;
}

}  // namespace tranche::cli
