#include "advisor/frameworks.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include <fmt/format.h>

#include "core/text.h"
#include "core/toml_table.h"
#include "embedded/cuda_toml.h"

namespace tranche::advisor {
namespace {

using Texts = std::vector<std::string>;

std::string text_of(const Version& version) {
  return fmt::format("{}", fmt::join(version, "."));
}

}  // namespace

std::optional<Version> parse_version(std::string_view text) {
  Version version;
  for (const auto part : split(trim(text), '.')) {
    const auto number = parse_integer<int>(part);
    if (!number || *number < 0) return std::nullopt;
    version.push_back(*number);
  }
  return version.empty() ? std::nullopt : std::optional(version);
}

class Frameworks::Reader {
 public:
  static Version version_in(TomlTable& row, const char* key) {
    return parse_version(row.text(key).value_or("")).value_or(Version{});
  }

  static Framework framework_in(TomlTable& table, const std::vector<Toolkit>& toolkits) {
    Framework framework{table.texts("names").value_or(Texts{}), table.text("title").value_or(""),
                        table.texts("notes").value_or(Texts{})};
    const auto command = table.text("command").value_or("");
    for (auto& row : table.tables("builds")) {
      auto& build =
          framework.builds.emplace_back(Build{.version = row.text("version").value_or(""),
                                              .cuda = version_in(row, "cuda"),
                                              .least = version_in(row, "least"),
                                              .command = row.text("command").value_or(command)});
      const auto architectures = row.text("architectures").value_or("");
      for (const auto each : split(architectures, ' '))
        build.architectures.push_back(parse_version(each).value_or(Version{0}));
    }
    const auto oldest = version_in(table, "toolkits_from");
    framework.is_compiler = !oldest.empty();
    for (const auto& toolkit : toolkits | std::views::reverse) {
      if (framework.is_compiler && toolkit.cuda >= oldest)
        framework.builds.push_back({.cuda = toolkit.cuda, .command = command});
    }
    return framework;
  }
};

/// How builds stand with one driver and one card.
class Frameworks::Fit {
 public:
  static Result<Fit> of(const Frameworks& facts, const Platform& platform) {
    auto driver = parse_version(platform.driver);
    const auto capability = parse_version(platform.capability);
    if (!driver || driver->front() < 100) {
      return fail(Code::invalid_argument,
                  "\"{}\" is not a driver's version.\nWrite what nvidia-smi calls Driver Version, "
                  "such as 580.65.06, and not its CUDA Version.",
                  printable(platform.driver));
    }
    if (driver->size() == 1) driver->push_back(std::numeric_limits<int>::max());
    const Capability* known = nullptr;
    for (const auto& each : facts.capabilities_) {
      if (capability && capability->size() == 2 && serves(each.capability, *capability))
        known = &each;
    }
    if (known != nullptr && capability) return Fit(facts, platform, *driver, *capability, *known);
    return fail(Code::invalid_argument,
                "\"{}\" is no known compute capability.\nWrite it like 8.9, as in: nvidia-smi "
                "--query-gpu=compute_cap --format=csv",
                printable(platform.capability));
  }

  /// Null if it is older than all that are known.
  [[nodiscard]] const Toolkit* toolkit_of_driver() const {
    const auto found = std::ranges::find_if(*toolkits_ | std::views::reverse,
                                            [&](const Toolkit& each) { return is_paired(each); });
    return found == toolkits_->rend() ? nullptr : &*found;
  }

  [[nodiscard]] bool is_known_in_full(const Build& build) const {
    return build.cuda.size() == 1 || is_paired(toolkit_of(build));
  }

  [[nodiscard]] bool suits_the_card(const Build& build) const {
    if (!build.architectures.empty()) {
      return std::ranges::any_of(build.architectures,
                                 [&](const Version& each) { return serves(each, capability_); });
    }
    const auto& cuda = toolkit_of(build).cuda;
    return capability_ >= build.least && cuda >= card_->first &&
           (card_->dropped.empty() || cuda < card_->dropped);
  }

  /// The oldest driver that has both the build's CUDA and the card.
  [[nodiscard]] Version driver_for(const Build& build, bool is_compiler) const {
    const auto& toolkit = toolkit_of(build);
    auto needed = is_compiler ? Version{toolkit.driver.front()} : toolkit.floor;
    const auto first = std::ranges::find(*toolkits_, card_->first, &Toolkit::cuda);
    return first == toolkits_->end() ? needed : std::max(needed, Version{first->driver.front()});
  }

  /// Null if none suits.
  [[nodiscard]] const Build* best_of(const Framework& framework) const {
    const Build* best = nullptr;
    for (const auto& build : framework.builds) {
      if (!suits_the_card(build) || driver_ < driver_for(build, framework.is_compiler)) continue;
      if (best == nullptr ||
          (build.version == best->version && !is_known_in_full(*best) && is_known_in_full(build)))
        best = &build;
    }
    return best;
  }

  [[nodiscard]] std::string why_none_of(const Framework& framework) const {
    Version oldest;
    for (const auto& build : framework.builds) {
      const auto needed = driver_for(build, framework.is_compiler);
      if (suits_the_card(build) && (oldest.empty() || needed < oldest)) oldest = needed;
    }
    if (oldest.empty())
      return fmt::format("No build of {} has code for {}. Choose a size with another card.",
                         framework.title, card());
    return fmt::format(
        "On {}, {} needs driver {} or later, and this is {}. Ask an administrator to upgrade it.",
        card(), framework.title, text_of(oldest), platform_->driver);
  }

  [[nodiscard]] std::string why(const Framework& framework, const Build& build) const {
    const auto* newest = toolkit_of_driver();
    const auto driver_cuda = newest != nullptr ? text_of(newest->cuda) : "older";
    const auto name =
        build.version.empty() ? framework.title : framework.title + ' ' + build.version;
    const auto chosen = fmt::format("The newest that suits {} and driver {} is {}, with CUDA {}.",
                                    card(), platform_->driver, name, text_of(build.cuda));
    if (is_known_in_full(build))
      return fmt::format("{} The driver's own CUDA, which nvidia-smi prints, is {}.", chosen,
                         driver_cuda);
    return fmt::format(
        "{} The driver's own CUDA, which nvidia-smi prints, is {}: it runs any runtime of that "
        "major "
        "version, though kernels that are compiled as a program runs may fail.",
        chosen, driver_cuda);
  }

 private:
  Fit(const Frameworks& facts, const Platform& platform, Version driver, Version capability,
      const Capability& card)
      : toolkits_(&facts.toolkits_),
        platform_(&platform),
        driver_(std::move(driver)),
        capability_(std::move(capability)),
        card_(&card) {}

  /// Code for 8.6 runs on 8.9, and not on 9.0.
  static bool serves(const Version& built_for, const Version& capability) {
    return built_for.front() == capability.front() && built_for <= capability;
  }

  [[nodiscard]] bool is_paired(const Toolkit& toolkit) const {
    return driver_.front() >= toolkit.driver.front();
  }

  /// For a major version alone, its last.
  [[nodiscard]] const Toolkit& toolkit_of(const Build& build) const {
    const Toolkit* found = &toolkits_->front();
    for (const auto& each : *toolkits_) {
      if (each.cuda == build.cuda || Version{each.cuda.front()} == build.cuda) found = &each;
    }
    return *found;
  }

  [[nodiscard]] std::string card() const {
    return fmt::format("{} (compute capability {})", platform_->card, text_of(capability_));
  }

  const std::vector<Toolkit>* toolkits_;
  const Platform* platform_;
  Version driver_;
  Version capability_;
  const Capability* card_;
};

Result<Frameworks> Frameworks::built_in() {
  auto file = TRY(TomlTable::parse(embedded::cuda_toml, "cuda.toml"));
  const auto version_in = Reader::version_in;
  Frameworks facts;
  for (auto& row : file.tables("toolkits"))
    facts.toolkits_.push_back(
        {version_in(row, "cuda"), version_in(row, "driver"), version_in(row, "floor")});
  for (auto& row : file.tables("capabilities")) {
    facts.capabilities_.push_back({version_in(row, "capability"), version_in(row, "first"),
                                   version_in(row, "dropped"),
                                   row.texts("cards").value_or(Texts{})});
  }
  for (auto& table : file.tables("frameworks"))
    facts.frameworks_.push_back(Reader::framework_in(table, facts.toolkits_));
  TRY(file.finish());
  return facts;
}

std::optional<std::string> Frameworks::capability_of(std::string_view model) const {
  for (const auto& each : capabilities_) {
    if (std::ranges::count(each.cards, model) > 0) return text_of(each.capability);
  }
  return std::nullopt;
}

Result<Advice> Frameworks::advise(std::string_view framework, const Platform& platform) const {
  const auto named = std::ranges::find_if(frameworks_, [&](const Framework& each) {
    return std::ranges::count(each.names, lowercase(trim(framework))) > 0;
  });
  if (named == frameworks_.end()) {
    Texts names;
    for (const auto& each : frameworks_) names.push_back(each.names.front());
    return fail(Code::invalid_argument, "there is no advice on \"{}\".\nChoose one of: {}.",
                printable(framework), join(names, ", "));
  }
  const auto fit = TRY(Fit::of(*this, platform));
  Advice advice{.framework = named->names.front()};
  if (const auto* toolkit = fit.toolkit_of_driver()) advice.driver_cuda = text_of(toolkit->cuda);
  const auto* build = fit.best_of(*named);
  if (build == nullptr) {
    advice.reason = fit.why_none_of(*named);
    return advice;
  }
  const auto filled = [&](const std::string& text) {
    return fmt::format(fmt::runtime(text), fmt::arg("version", build->version),
                       fmt::arg("cuda", text_of(build->cuda)),
                       fmt::arg("major", build->cuda.front()),
                       fmt::arg("tag", fmt::format("cu{}", fmt::join(build->cuda, ""))));
  };
  advice.command = filled(build->command);
  advice.reason = fit.why(*named, *build);
  advice.version = build->version;
  advice.cuda = text_of(build->cuda);
  advice.notes = {"Install frameworks first, in a clean environment, and all else after them."};
  for (const auto& note : named->notes) advice.notes.push_back(filled(note));
  return advice;
}

}  // namespace tranche::advisor
