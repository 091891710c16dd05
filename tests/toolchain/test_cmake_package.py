"""A project written for the vendor's toolkit, built with only CMAKE_PREFIX_PATH added."""

import os
import shutil

import pytest
from support.cli_runner import ascsim, assert_success, run_command

pytestmark = pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")

FILES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.16)
        set(CMAKE_ASC_ARCHITECTURES "dav-2201" CACHE STRING "")
        find_package(ASC REQUIRED)
        project(sample LANGUAGES ASC CXX)
        add_compile_options($<$<COMPILE_LANGUAGE:ASC>:--npu-arch=${CMAKE_ASC_ARCHITECTURES}>)
        add_library(archived STATIC archived.asc)
        target_compile_options(archived PRIVATE -dc --cce-simd-vf-fusion=false -O2 -Wall)
        ascendc_compile_definitions(archived PRIVATE -DFACTOR=3)
        add_library(dynamic SHARED dynamic.asc)
        add_executable(demo main.cpp)
        target_link_libraries(demo PRIVATE archived dynamic tiling_api register platform m dl)
        install(TARGETS demo dynamic)
        set_target_properties(demo PROPERTIES INSTALL_RPATH "${CMAKE_INSTALL_PREFIX}/lib")
    """,
    "offset.h": "#define OFFSET 1\n",
    "archived.asc": """
        #include "offset.h"
        __global__ __vector__ void scale(__gm__ int* value) { *value = *value * FACTOR + OFFSET; }
        void archived(int* value) { scale<<<1, 0, nullptr>>>(value); }
    """,
    "dynamic.asc": """
        __global__ __vector__ void negate(__gm__ int* value) { *value = -*value; }
        void dynamic(int* value) { negate<<<1, 0, nullptr>>>(value); }
    """,
    "main.cpp": """
        #include <cstdio>
        #include "acl/acl.h"
        void archived(int*), dynamic(int*);
        int main() {
            int value = 5, *device;
            aclInit(nullptr), aclrtSetDevice(0);
            aclrtMalloc((void**)&device, 4, ACL_MEM_MALLOC_HUGE_FIRST);
            aclrtMemcpy(device, 4, &value, 4, ACL_MEMCPY_HOST_TO_DEVICE);
            archived(device), dynamic(device), aclrtSynchronizeDevice();
            aclrtMemcpy(&value, 4, device, 4, ACL_MEMCPY_DEVICE_TO_HOST);
            std::printf("%d", value);
        }
    """,
}


@pytest.fixture
def project(tmp_path):
    directory = tmp_path / "my project"
    directory.mkdir()
    for name, text in FILES.items():
        (directory / name).write_text(text)
    return directory


def configure_project(project, *options):
    prefix = assert_success(ascsim("cmake-dir")).strip()
    return run_command("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", *options, cwd=project)


def test_libraries_headers_and_installation(project):
    assert_success(
        configure_project(project, "-DCMAKE_ASC_ARCHITECTURES=dav-3510", f"-DCMAKE_INSTALL_PREFIX={project}/installed")
    )
    assert_success(run_command("cmake", "--build", "build", cwd=project))
    assert assert_success(run_command(project / "build" / "demo")) == "-16"

    (project / "offset.h").write_text("#define OFFSET 2\n")
    rebuilt = assert_success(run_command("cmake", "--build", "build", "--target", "install", cwd=project))
    assert "archived.asc.o" in rebuilt and "dynamic.asc.o" not in rebuilt
    shutil.rmtree(project / "build")
    assert assert_success(run_command(project / "installed" / "bin" / "demo")) == "-17"

    # The same library in a program that ascsim did not link.
    libraries = project / "installed" / "lib"
    plain = "void dynamic(int*); int main() { int value = 0; dynamic(&value); }"
    compiler = os.environ.get("CXX", "c++").split()
    assert_success(run_command(*compiler, "-x", "c++", "-", f"-L{libraries}", "-ldynamic", stdin=plain, cwd=project))
    standalone_result = run_command(project / "a.out", LD_LIBRARY_PATH=libraries)
    assert standalone_result.returncode == 2 and "ascsim" in standalone_result.stderr


def test_traceable_project_writes_profile_and_page(project):
    assert_success(configure_project(project, "-DCMAKE_ASC_ARCHITECTURES=dav-3510", "-DASCSIM_TRACEABLE=ON"))
    assert_success(run_command("cmake", "--build", "build", cwd=project))
    default_result = run_command(project / "build" / "demo")
    assert (default_result.stdout, default_result.stderr) == ("-16", "")
    traced_result = run_command(project / "build" / "demo", cwd=project, ASCSIM_OPTIONS="--profile --trace page.html")
    assert assert_success(traced_result) == "-16"
    assert "archived.asc" in traced_result.stderr and "dynamic.asc" in traced_result.stderr
    assert (project / "page.html").exists()


def test_other_architecture_is_rejected(project):
    result = configure_project(project)
    assert result.returncode and "-DCMAKE_ASC_ARCHITECTURES=dav-3510" in result.stderr


def test_architecture_can_be_set_after_find_package(project):
    late = 'set(CMAKE_ASC_ARCHITECTURES dav-3510 CACHE STRING "" FORCE)\nadd_compile_options'
    (project / "CMakeLists.txt").write_text(FILES["CMakeLists.txt"].replace("add_compile_options", late))
    assert configure_project(project).returncode == 0


TOOLKIT_PROJECTS = {
    "compilers": """
        set(CMAKE_PREFIX_PATH $ENV{ASCEND_HOME_PATH}/)
        set(CMAKE_C_COMPILER $ENV{ASCEND_HOME_PATH}/compiler/ccec_compiler/bin/bisheng)
        set(CMAKE_CXX_COMPILER ${CMAKE_C_COMPILER})
        project(sample)
        set(CMAKE_CXX_STANDARD 17)
        find_library(runtime_library ascendcl REQUIRED)
        add_executable(demo main.cpp kernel.cpp)
        target_compile_options(demo PRIVATE -xasc --npu-arch=dav-3510 --gcc-toolchain=/usr)
        target_include_directories(demo PRIVATE $ENV{ASCEND_HOME_PATH}/include)
        target_link_libraries(demo ${runtime_library})
    """,
    "ascendc_library": """
        project(sample)
        include($ENV{ASCEND_HOME_PATH}/compiler/tikcpp/ascendc_kernel_cmake/ascendc.cmake)
        ascendc_library(kernels STATIC kernel.cpp)
        add_executable(demo main.cpp)
        target_compile_definitions(demo PRIVATE USES_LAUNCH_MACRO)
        target_link_libraries(demo PRIVATE host_intf_pub kernels)
    """,
}
TOOLKIT_KERNEL = """
    struct Tiling { int offset; };
    extern "C" __global__ __aicore__ void scale(GM_ADDR y, float factor, Tiling tiling) {
        *(__gm__ int*)y = factor * 2 + tiling.offset;
    }
    void launch_scale(uint8_t* y) { scale<<<1, nullptr, nullptr>>>(y, 1.5f, Tiling{4}); }
"""
TOOLKIT_MAIN = """
    #include <cstdio>
    #include "acl/acl.h"
    #include "acl/acl_prof.h"
    #ifdef USES_LAUNCH_MACRO
    #include "aclrtlaunch_scale.h"
    #endif
    void launch_scale(uint8_t*);
    int main() {
        int value = 4;
        uint8_t* device;
        aclInit(nullptr), aclrtSetDevice(0);
        aclrtMalloc((void**)&device, aclDataTypeSize(ACL_INT32), ACL_MEM_MALLOC_HUGE_FIRST);
    #ifdef USES_LAUNCH_MACRO
        ACLRT_LAUNCH_KERNEL(scale)(1, nullptr, device, 1.5, &value);
    #else
        launch_scale(device);
    #endif
        aclrtSynchronizeDevice();
        aclrtMemcpy(&value, 4, device, 4, ACL_MEMCPY_DEVICE_TO_HOST);
        std::printf("%d", value);
    }
"""


@pytest.mark.parametrize("style", TOOLKIT_PROJECTS)
def test_project_finds_the_toolkit_by_its_home_path(tmp_path, style):
    (tmp_path / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.16)" + TOOLKIT_PROJECTS[style])
    (tmp_path / "kernel.cpp").write_text(TOOLKIT_KERNEL)
    (tmp_path / "main.cpp").write_text(TOOLKIT_MAIN)
    home = assert_success(ascsim("cmake-dir")).strip()
    assert_success(run_command("cmake", "-B", "build", cwd=tmp_path, ASCEND_HOME_PATH=home))
    assert_success(run_command("cmake", "--build", "build", cwd=tmp_path))
    assert assert_success(run_command(tmp_path / "build" / "demo")) == "7"
