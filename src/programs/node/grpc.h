#pragma once

#include <grpcpp/grpcpp.h>

#include "os/files.h"

namespace tranche::node {

/// Replaces what is at `socket`.
inline Result<std::unique_ptr<grpc::Server>> serve_at(
    const os::Path& socket, std::initializer_list<grpc::Service*> services) {
  grpc::ServerBuilder builder;
  builder.AddListeningPort("unix:" + socket.native(), grpc::InsecureServerCredentials());
  for (auto* service : services) builder.RegisterService(service);
  if (auto server = builder.BuildAndStart()) return server;
  return fail(Code::unavailable, "cannot listen at {}", socket.native());
}

/// Makes one call, on a connection of its own.
template <typename Service, typename Request, typename Response>
Result<Response> call_at(const os::Path& socket,
                         grpc::Status (Service::Stub::*method)(grpc::ClientContext*, const Request&,
                                                               Response*),
                         const Request& request) {
  grpc::ChannelArguments arguments;
  // A shared one would be waiting out its last failure.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  const auto stub = Service::NewStub(grpc::CreateCustomChannel(
      "unix:" + socket.native(), grpc::InsecureChannelCredentials(), arguments));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(5));
  Response response;
  const auto status = ((*stub).*method)(&context, request, &response);
  if (status.ok()) return response;
  return fail(Code::unavailable, "the kubelet does not answer at {}: {}", socket.native(),
              status.error_message());
}

}  // namespace tranche::node
