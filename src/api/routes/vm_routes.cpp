#include "api/bodies/orders.h"
#include "api/views/views.h"
#include "control/instances/instance_lookup.h"

namespace tranche::api {
namespace {

using platform::VmChannel;

Result<platform::Uploads*> uploads_of(const Call& call) {
  TRY(call.needs(Capability::vms));
  return call.backend->platform->storage().uploads();
}

Result<http::Response> begin_upload(const Call& call) {
  const auto& body = call.body;
  const platform::VmImageOrder order{body["name"], body["os"],
                                     body.value("drivers", std::vector<std::string>()),
                                     optional_at<std::string>(body, "firmware")};
  return json_response({{"id", TRY(TRY(uploads_of(call))->begin(call.caller, order))}}, 201);
}

Result<http::Response> write_upload(const Call& call) {
  const auto offset = TRY(call.number("offset")).value_or(0);
  TRY(TRY(uploads_of(call))->write(call.caller, call.names.at(0), offset, call.bytes));
  return json_response({{"id", call.names.at(0)}});
}

Result<http::Response> finish_upload(const Call& call) {
  const Bytes size{call.body["bytes"].get<std::int64_t>()};
  return json_response(
      image_view(
          TRY(TRY(uploads_of(call))->finish(call.caller, call.names.at(0), size, call.audit))),
      201);
}

Result<http::Response> open_stream_to(const Call& call, VmChannel channel) {
  const auto run =
      TRY(control::run_to_enter(call.caller, call.snapshot()->state(), call.names.at(0)));
  if (!run.is_vm()) {
    return fail(Code::invalid_argument,
                "{0} is no VM, so it has no console or screen.\nUse: tranche instance exec {0}",
                run.known_as());
  }
  auto stream = call.sessions().streams().open(run, channel);
  if (stream) return http::Response{.stream = std::make_shared<os::Fd>(std::move(*stream))};
  return fail(
      Code::unavailable,
      "{0} cannot be reached: {1}.\nSee how far it has booted: tranche instance console {0} --log",
      run.known_as(), stream.error().message);
}

template <VmChannel Channel>
Result<http::Response> open_channel(const Call& call) {
  return open_stream_to(call, Channel);
}

}  // namespace

std::vector<Route> vm_routes() {
  return {{"beginUpload", begin_upload},
          {"writeUpload", write_upload},
          {"finishUpload", finish_upload},
          {"openConsole", open_channel<VmChannel::console>},
          {"openVnc", open_channel<VmChannel::vnc>},
          {"openSsh", open_channel<VmChannel::ssh>}};
}

}  // namespace tranche::api
