#include "cli/output/print.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"
#include "core/text.h"

namespace tranche::cli {
namespace {

std::string gpus_of_size(const Json& size) {
  if (size.at("gpus") == 0) return "-";
  auto text = fmt::format("{} {}", shown(size.at("gpus")), shown(size.at("gpu_model")));
  if (!size.at("mig").is_null()) return fmt::format("{} {}", text, shown(size.at("mig")));
  return size.at("is_share") == true ? text + " share" : text;
}

std::string notes_on_size(const Json& size) {
  std::vector<std::string> notes;
  if (size.at("nvlink") == true) notes.emplace_back("NVLink");
  if (!size.at("bandwidth_gbps").is_null())
    notes.push_back(shown(size.at("bandwidth_gbps")) + " Gbit/s");
  if (size.at("local_disks") != 0)
    notes.push_back(counted(size.at("local_disks").get<std::size_t>(), "local disk"));
  if (size.at("resizable") == false) notes.emplace_back("no resize");
  return join(notes, ", ");
}

std::string sizes_screen(const Json& sizes) {
  if (sizes.empty()) return "No size matches.\n";
  std::vector<Row> rows{{"NAME", "NOW", "VCPUS", "GiB", "GPUS", "GiB EACH", "CREDITS/H", "NOTES"}};
  bool any_has_a_price = false;
  for (const auto& size : sizes) {
    rows.push_back({shown(size.at("name")), size.at("available") == true ? "yes" : "no",
                    shown(size.at("vcpus")), shown(size.at("memory_gib")), gpus_of_size(size),
                    shown(size.at("gpu_memory_gib")), shown(size.value("credits_per_hour", Json())),
                    notes_on_size(size)});
    any_has_a_price =
        any_has_a_price || !shown_rate(size.value("credits_per_hour", Json())).empty();
  }
  for (auto& row : rows) {
    if (!any_has_a_price) row.erase(row.end() - 2);
  }
  return table(rows) +
         "\nNOW says whether you could start one now. Any TINA type works too: tinav5.c4r8p2 has 4 "
         "vCPUs and 8 GiB.\n";
}

Result<int> list_sizes(Session& session, const Arguments& typed) {
  auto query = typed.fields;
  if (typed.has("available")) query["available"] = "true";
  session.present(TRY(session.get({{"sizes"}, query})), sizes_screen);
  return 0;
}

}  // namespace

Verb sizes_verb() {
  return {"sizes",
          "List the sizes of instances, and which can start now",
          list_sizes,
          {value("--for", "PURPOSE", "A purpose or a program, such as rendering or PyTorch"),
           value("--graphics-api", "API", "Such as OpenGL or Vulkan"),
           value("--min-gpu-memory", "SIZE", "On each GPU"),
           value("--min-tflops", "N", "FP32, of each GPU"),
           value("--project", "NAME", "Whose quota decides what can start (default: your first)"),
           {"--available", "Only those that can start now"}}};
}

}  // namespace tranche::cli
