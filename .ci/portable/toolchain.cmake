# Builds against glibc 2.28. REHOME_TOOLCHAIN is a folder with two conda-forge environments, `compiler` and
# `libraries`, which `./dev package` makes.
set(arch ${CMAKE_HOST_SYSTEM_PROCESSOR})
set(compiler $ENV{REHOME_TOOLCHAIN}/compiler)
set(libraries $ENV{REHOME_TOOLCHAIN}/libraries)
set(CMAKE_C_COMPILER ${compiler}/bin/${arch}-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${compiler}/bin/${arch}-conda-linux-gnu-g++)
set(CMAKE_PREFIX_PATH ${libraries} /usr/lib/${arch}-linux-gnu/cmake)

# The libraries that are only headers stay the system's, as in the tested build. So do the kernel's headers,
# since the compiler's own are older than the kernel that rehome needs.
set(headers $ENV{REHOME_TOOLCHAIN}/system-headers)
file(MAKE_DIRECTORY ${headers})
foreach(folder boost CLI nlohmann tl valijson linux asm-generic)
  file(CREATE_LINK /usr/include/${folder} ${headers}/${folder} SYMBOLIC)
endforeach()
file(CREATE_LINK /usr/include/${arch}-linux-gnu/asm ${headers}/asm SYMBOLIC)

set(CMAKE_CXX_FLAGS_INIT "-isystem ${headers} -isystem ${libraries}/include -include ${CMAKE_CURRENT_LIST_DIR}/newer_calls.h")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-L${libraries}/lib -Wl,-rpath,${libraries}/lib -Wl,-rpath-link,${libraries}/lib")
endforeach()
set(CMAKE_CXX_STANDARD_LIBRARIES_INIT "-lpthread -ldl -lrt -lresolv")
