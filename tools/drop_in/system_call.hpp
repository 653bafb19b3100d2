#pragma once

namespace weir::drop_in {

/// A system call without the C library. It returns the negated errno on failure.
template <class A, class B = long, class C = long, class D = long>
long system_call(long number, A a, B b = 0, C c = 0, D d = 0) {
#if defined(__x86_64__)
    register long fourth asm("r10") = (long)d;
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"((long)a), "S"((long)b), "d"((long)c), "r"(fourth)
                 : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 asm("x8") = number;
    register long x0 asm("x0") = (long)a;
    register long x1 asm("x1") = (long)b;
    register long x2 asm("x2") = (long)c;
    register long x3 asm("x3") = (long)d;
    asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#else
#error "Weir runs on x86-64 and 64-bit Arm"
#endif
}

}  // namespace weir::drop_in
