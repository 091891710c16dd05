# The vendor's build reads this file. ascsim takes only the kernel file and the auto sync setting from it.
add_kernel_sources(KERNEL_SRC soft_sign_apt.cpp COMPUTE_UNITS ascend950 AUTO_SYNC false)
