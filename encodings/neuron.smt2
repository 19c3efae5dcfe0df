; The solutions are the inputs of class 1.
; x0 is "x0"
; x1 is "x1"
; x2 is "x2"
(set-logic QF_LIA)
(declare-const x0 Bool)
(declare-const x1 Bool)
(declare-const x2 Bool)
(assert (>= (+ (ite x0 1 0) (ite x1 1 0) (ite x2 (- 1) 0)) 1))
(check-sat)
