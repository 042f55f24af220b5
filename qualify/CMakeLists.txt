# The checks of `tranche doctor --qualify`, which run on the operator's own Python.
file(GLOB scripts CONFIGURE_DEPENDS *.py)
list(APPEND scripts "${PROJECT_SOURCE_DIR}/examples/train.py" "${PROJECT_SOURCE_DIR}/bench/share_overhead.py")
file(COPY ${scripts} DESTINATION "${PROJECT_BINARY_DIR}/lib/tranche/qualify")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})
install(FILES ${scripts} DESTINATION lib/tranche/qualify)
