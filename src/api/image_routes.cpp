#include <algorithm>

#include "api/orders.h"
#include "api/views.h"
#include "control/images.h"
#include "model/image_reference.h"
#include "os/log.h"

namespace tranche::api {
namespace {

using control::Controller;

Result<http::Response> progress_of(const Call& call, const std::string& typed, bool any_will_do) {
  const auto status = call.backend->pulls->status_of(full_reference(typed).value_or(""));
  const auto image = image_named(call, typed);
  if (image && (any_will_do || (!status.under_way && !status.failure))) {
    return json_response({{"image", image_view(*image)}, {"step", ""}, {"downloaded_mib", 0}});
  }
  if (!status.under_way) return Failure(status.failure ? *status.failure : image.error());
  return json_response({{"image", nullptr},
                        {"step", status.progress.step},
                        {"downloaded_mib", in_mib(status.progress.downloaded)}});
}

Result<http::Response> begin_pull(const Call& call) {
  const std::string typed = call.body["image"];
  const bool is_needed = call.body.value("again", false) || !image_named(call, typed);
  if (is_needed) TRY(call.backend->pulls->begin(TRY(reference_to_pull(call, typed))));
  return progress_of(call, typed, !is_needed);
}

Result<http::Response> watch_pull(const Call& call) {
  return progress_of(call, call.names.at(0), false);
}

Result<http::Response> list_images(const Call& call) {
  auto views = Json::array();
  call.read([&](const Controller& controller) {
    for (const auto& [id, image] : controller.state().images) {
      if (control::may_see(call.caller, image)) views.push_back(image_view(image));
    }
  });
  return json_response(views);
}

Result<http::Response> delete_image(const Call& call) {
  const auto of_vm = vm_image_named(call, call.names.at(0));
  const auto image = of_vm ? *of_vm : TRY(image_named(call, call.names.at(0)));
  bool has_other_names = false;
  TRY(call.commit([&](const Controller& controller, Time /*now*/) {
    has_other_names = std::ranges::count(controller.state().images, image.digest,
                                         [](const auto& entry) { return entry.second.digest; }) > 1;
    return control::delete_image(call.caller, controller.state(), image);
  }));
  if (image.guest && !call.backend->is_cluster()) call.backend->uploads->remove(*image.guest);
  if (const auto removed =
          has_other_names || image.guest ? Result<>() : call.backend->pulls->remove(image);
      !removed) {
    log::warning("the layers of {} stay on the disk: {}", image.reference, removed.error().message);
  }
  return json_response({{"id", image.id}});
}

}  // namespace

std::vector<Route> image_routes() {
  return {{"beginPull", begin_pull},
          {"watchPull", watch_pull},
          {"listImages", list_images},
          {"deleteImage", delete_image}};
}

}  // namespace tranche::api
