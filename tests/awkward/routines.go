// With cgo, Go is linked dynamically and starts its threads through libc, so the tracker meets them.
package main

// static int three(void) { return 3; }
import "C"
import (
	"fmt"
	"os"
)

func main() {
	sizes := make(chan int)
	for i := 0; i < 4; i++ {
		go func() {
			table := map[int][]byte{}
			for key := 0; key < 200000; key++ {
				table[key%50000] = make([]byte, 100)
			}
			sizes <- len(table)
		}()
	}
	fmt.Println(<-sizes + <-sizes + <-sizes + <-sizes)
	os.Exit(int(C.three()))
}
