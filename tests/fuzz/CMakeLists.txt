# Only the `fuzz` preset links it. Any other compiles it, so that it cannot rot.
add_library(fuzzed OBJECT parsers.cpp)
if(NOT CMAKE_CXX_FLAGS_DEBUG MATCHES "fuzzer")
  return()
endif()

# These alone of their layers, whose other files take long to compile.
set(parts http/message http/proxy http/url platform/kube/client/values oidc/claims
  api/outscale/signature)
list(TRANSFORM parts REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0.cpp")
add_executable(fuzz_parsers ${parts})
find_package(OpenSSL REQUIRED)
target_link_libraries(fuzz_parsers PRIVATE fuzzed advisor control launch simulate OpenSSL::Crypto)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
