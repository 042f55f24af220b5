find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(CURL REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG)
# Linked statically, so that one binary runs on distributions with other versions of them.
find_library(SODIUM_LIBRARY libsodium.a REQUIRED)
find_library(ZLIB_LIBRARY libz.a REQUIRED)
find_library(SQLITE_LIBRARY libsqlite3.a REQUIRED)

# A layer is one folder, and may include only the layers that it is linked to.
function(tranche_layer name)
  file(GLOB sources CONFIGURE_DEPENDS "${name}/*.cpp")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# These decide. They have no I/O, no clock, and no randomness but from a seed.
tranche_layer(core)
tranche_layer(model core)
tranche_layer(catalog model)
tranche_layer(scheduler model)
# Its inner loops are many small functions, which g++ otherwise leaves as calls.
target_compile_options(scheduler PRIVATE "$<$<CONFIG:Release>:-O3;-fno-semantic-interposition>")
tranche_layer(billing model)
tranche_layer(metrics model)
tranche_layer(sheet core)
tranche_layer(simulate scheduler sheet)
tranche_layer(advisor core)
tranche_embed(advisor cuda_toml "${PROJECT_SOURCE_DIR}/catalog/cuda.toml")
tranche_embed(simulate report_css "${CMAKE_CURRENT_SOURCE_DIR}/simulate/report.css")
tranche_embed(catalog sizes_toml "${PROJECT_SOURCE_DIR}/catalog/sizes.toml")
tranche_embed(catalog cards_toml "${PROJECT_SOURCE_DIR}/catalog/cards.toml")

# These act.
tranche_layer(os core Threads::Threads ${CMAKE_DL_LIBS} "${SODIUM_LIBRARY}")
tranche_layer(launch os)
tranche_layer(device catalog model os)
tranche_layer(runtime device launch)
tranche_embed(device demo_toml "${PROJECT_SOURCE_DIR}/catalog/demo.toml")
tranche_layer(store model os "${SQLITE_LIBRARY}" m)
find_path(LIBPQ_HEADERS libpq-fe.h PATH_SUFFIXES postgresql REQUIRED)
target_include_directories(store SYSTEM PRIVATE "${LIBPQ_HEADERS}")
tranche_layer(control billing catalog scheduler os)
tranche_layer(http model os Boost::headers CURL::libcurl OpenSSL::SSL "${ZLIB_LIBRARY}")
tranche_layer(hub advisor http)
tranche_layer(oidc http)
tranche_layer(kube control http launch store)
if(Boost_VERSION VERSION_GREATER_EQUAL 1.82)
  find_library(BOOST_URL_LIBRARY libboost_url.a REQUIRED)
  target_link_libraries(http PUBLIC "${BOOST_URL_LIBRARY}")
endif()

# These are the doors, and what joins the rest together.
tranche_layer(outscale control http)
tranche_layer(api console hub metrics oidc outscale runtime)
tranche_embed(api openapi_json "${CMAKE_CURRENT_SOURCE_DIR}/api/openapi.json")
find_path(VALIJSON_HEADERS valijson/schema.hpp REQUIRED
  PATHS "${PROJECT_SOURCE_DIR}/build/valijson/usr/include")
target_include_directories(api SYSTEM PRIVATE "${VALIJSON_HEADERS}")
target_compile_definitions(api PRIVATE VALIJSON_USE_EXCEPTIONS=1)
tranche_layer(server api kube)
tranche_layer(cli hub server simulate)
tranche_embed(cli check_py "${CMAKE_CURRENT_SOURCE_DIR}/cli/check.py")

tranche_precompile(standard_headers)
tranche_precompile(json_headers <nlohmann/json.hpp>)
tranche_compile_alone(api/description.cpp cli/command_line.cpp cli/local_commands.cpp
  core/fmt_library.cpp core/toml_table.cpp http/connection.cpp http/tunnel.cpp http/url.cpp
  os/log.cpp store/documents.cpp)
foreach(layer core model catalog scheduler billing metrics sheet simulate os launch device control http)
  tranche_batch(${layer} standard_headers 44)
endforeach()
tranche_batch(api json_headers 24)
foreach(layer store kube)
  tranche_batch(${layer} json_headers 28)
endforeach()
# These spend their time waiting for other programs, so they are not worth optimising further.
foreach(layer advisor runtime hub oidc outscale server cli)
  tranche_batch(${layer} json_headers 40)
  target_compile_options(${layer} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
set_source_files_properties(api/description.cpp core/toml_table.cpp http/tunnel.cpp http/url.cpp
  os/log.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

add_executable(tranche main.cpp)
target_link_libraries(tranche PRIVATE cli)
set_target_properties(tranche PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_custom_command(TARGET tranche POST_BUILD COMMAND tranche --manual-page >"${PROJECT_BINARY_DIR}/tranche.1")
install(TARGETS tranche)
add_dependencies(product tranche)

add_subdirectory(node)
