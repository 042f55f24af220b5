cmake_minimum_required(VERSION 3.25)
file(STRINGS src/core/version.h version_line REGEX "version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(tranche VERSION ${version} LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# With CI's compiler only, so that a newer one's new warnings stop nobody's install.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.2\\.")
  set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
endif()
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers
  -fstack-protector-strong -ffunction-sections -fdata-sections)
# Sets of cards are bit masks, and counting them is much of what placement does.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options(-mpopcnt)
endif()
if(LINUX)
  add_link_options(-Wl,--gc-sections -Wl,--as-needed -Wl,-z,relro,-z,now)
endif()
include_directories(src .)

include(cmake/Embed.cmake)
include(cmake/FastBuild.cmake)

# The build tree has the layout of an installation, so bin/tranche works from either.
function(tranche_place target name)
  set(folder "lib/tranche/${ARGN}")
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}"
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
  install(TARGETS ${target} DESTINATION "${folder}")
endfunction()

# A program or a library that one server needs.
function(tranche_helper target name)
  tranche_place(${ARGV})
  add_dependencies(product ${target})
endfunction()

option(TRANCHE_CLIENT_ONLY "Build only the client, which needs none of the server's libraries")
if(TRANCHE_CLIENT_ONLY)
  add_subdirectory(src)
  return()
endif()

add_custom_target(product ALL)
add_subdirectory(console)
add_subdirectory(src)
add_subdirectory(qualify)
add_subdirectory(tests)
add_subdirectory(bench)

install(FILES deploy/completion/tranche.bash DESTINATION share/bash-completion/completions RENAME tranche)
install(FILES deploy/completion/_tranche DESTINATION share/zsh/vendor-completions)
install(FILES deploy/completion/tranche.fish DESTINATION share/fish/vendor_completions.d)
install(FILES "${PROJECT_BINARY_DIR}/tranche.1" DESTINATION share/man/man1)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION share/doc/tranche)
install(FILES deploy/tranche.service deploy/tranche.toml DESTINATION share/doc/tranche/deploy)
install(DIRECTORY deploy/grafana deploy/helm deploy/prometheus DESTINATION share/doc/tranche/deploy)
install(FILES catalog/cards.toml catalog/cuda.toml catalog/sizes.toml DESTINATION share/doc/tranche/catalog)
install(DIRECTORY catalog/architectures DESTINATION share/doc/tranche/catalog)
install(DIRECTORY docs examples DESTINATION share/doc/tranche)
