find_path(LIBVIRT_HEADERS libvirt/libvirt.h REQUIRED)
add_executable(vm console.cpp guest.cpp main.cpp)
target_include_directories(vm SYSTEM PRIVATE "${LIBVIRT_HEADERS}")
target_link_libraries(vm PRIVATE launch)
tranche_helper(vm tranche-vm)

add_executable(vfio vfio.cpp)
target_link_libraries(vfio PRIVATE device)
tranche_helper(vfio tranche-vfio)
