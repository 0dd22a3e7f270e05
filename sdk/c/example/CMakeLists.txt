cmake_minimum_required(VERSION 3.20)
project(examples LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

add_subdirectory(.. fogline)

add_executable(pile pile.cpp)
target_link_libraries(pile PRIVATE fogline::static)

find_package(Bullet)
if(BULLET_FOUND)
  add_executable(yard yard.cpp bullet_group.cpp)
  target_include_directories(yard SYSTEM PRIVATE ${BULLET_INCLUDE_DIRS})
  target_link_libraries(yard PRIVATE fogline::static ${BULLET_LIBRARIES})
else()
  message(STATUS "Leaving out the example yard, which needs Bullet. On Debian, install libbullet-dev.")
endif()
