;; The components of the C and C# tests.
(module
  (import "fogline" "read" (func $read (param i32 i32 i32) (result i32)))
  (import "fogline" "write" (func $write (param i32 i32 i32)))
  (memory (export "memory") 1)

  ;; Adds each point of its first read, times its second, to a total of 64 bits that it keeps at address 0.
  (func (export "score") (local $left i32)
    (local.set $left (call $read (i32.const 0) (i32.const 16) (i32.const 60000)))
    (drop (call $read (i32.const 1) (i32.const 8) (i32.const 4)))
    (loop $next
      (if (local.get $left) (then
        (local.set $left (i32.sub (local.get $left) (i32.const 4)))
        (i64.store (i32.const 0) (i64.add
          (i64.load (i32.const 0))
          (i64.mul (i64.load32_u offset=16 (local.get $left)) (i64.load32_u (i32.const 8)))))
        (br $next))))
    (call $write (i32.const 0) (i32.const 0) (i32.const 8)))

  (func (export "copy")
    (call $write (i32.const 0) (i32.const 0) (call $read (i32.const 0) (i32.const 0) (i32.const 60000))))

  ;; Divides four floats by three.
  (func (export "third")
    (drop (call $read (i32.const 0) (i32.const 0) (i32.const 16)))
    (v128.store (i32.const 0) (f32x4.div (v128.load (i32.const 0)) (v128.const f32x4 3 3 3 3)))
    (call $write (i32.const 0) (i32.const 0) (i32.const 16)))

  (func (export "spin") (loop $again (br $again)))
  (func (export "hoard") (drop (memory.grow (i32.const 32))))
  (func (export "stray") (i32.store (i32.const 0x70000000) (i32.const 1)))
  (func (export "divide") (i32.store (i32.const 0) (i32.div_u (i32.const 1) (i32.load (i32.const 0)))))
  (func (export "abort") unreachable)
  (func $descend (export "descend") (call $descend) (i32.store (i32.const 0) (i32.const 1))))
