# Gives the targets fogline::shared and fogline::static, for the libraries that `cargo build --release -p fogline-c` makes.
cmake_minimum_required(VERSION 3.20)
project(fogline LANGUAGES C)

set(FOGLINE_LIBRARY_DIR "${CMAKE_CURRENT_SOURCE_DIR}/../../target/release" CACHE PATH "Where cargo has put the libraries")

foreach(kind SHARED STATIC)
  string(TOLOWER "fogline::${kind}" target)
  add_library(${target} ${kind} IMPORTED GLOBAL)
  set_target_properties(${target} PROPERTIES
    IMPORTED_LOCATION "${FOGLINE_LIBRARY_DIR}/${CMAKE_${kind}_LIBRARY_PREFIX}fogline_c${CMAKE_${kind}_LIBRARY_SUFFIX}"
    INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR}/include")
endforeach()
set_target_properties(fogline::shared PROPERTIES IMPORTED_NO_SONAME ON IMPORTED_IMPLIB "${FOGLINE_LIBRARY_DIR}/fogline_c.dll.lib")

# `cargo rustc -p fogline-c --crate-type staticlib -- --print native-static-libs` lists these for a target.
if(WIN32)
  target_link_libraries(fogline::static INTERFACE advapi32 bcrypt crypt32 ntdll ole32 oleaut32 pdh powrprof psapi userenv ws2_32)
elseif(APPLE)
  target_link_libraries(fogline::static INTERFACE "-framework Security" "-framework CoreFoundation" "$<$<PLATFORM_ID:Darwin>:-framework IOKit>")
else()
  find_package(Threads REQUIRED)
  target_link_libraries(fogline::static INTERFACE ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS} m)
endif()
