package profiler_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

// shareTempDir makes a temporary folder for all users, and returns it.
func shareTempDir(t *testing.T) string {
	if os.Geteuid() != 0 {
		t.Skip("only the superuser can act for other users")
	}
	dir := t.TempDir()
	testtool.Want(t, "sharing the folder", errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, os.ModeSticky|0o777)), nil)
	t.Setenv("TMPDIR", dir)
	return dir
}

// as runs do with the rights of another user.
func as(t *testing.T, user int, do func()) {
	if err := syscall.Seteuid(user); err != nil {
		t.Fatal(err)
	}
	defer func() { testtool.Want(t, "changing back", syscall.Seteuid(0), nil) }()
	do()
}

// profileByDefault returns the base name that the user is told of, and checks that the files are private.
func profileByDefault(t *testing.T, user int, meanwhile func()) (base string) {
	var report strings.Builder
	s := profiler.NewStepper(profiler.Options{BatchRange: [2]int{0, 1}, State: profiler.CPU, Output: &report})
	as(t, user, func() { testtool.Must(s.Step()) })
	meanwhile()
	as(t, user, func() { testtool.Must(s.Step()) })
	base = regexp.MustCompile(`Summary: +(.*)\.summary\.txt`).FindStringSubmatch(report.String())[1]
	for _, f := range formats {
		var stat syscall.Stat_t
		err := syscall.Lstat(base+"."+string(f), &stat)
		testtool.Want(t, string(f), fmt.Sprintf("%d %o %v", stat.Uid, stat.Mode, err), fmt.Sprint(user, " 100600 <nil>"))
	}
	return base
}

func TestEveryUserGetsAPrivateProfile(t *testing.T) {
	dir := shareTempDir(t)
	for range 2 {
		testtool.Want(t, "the first user's", profileByDefault(t, 1234, func() {}), dir+"/profile")
	}
	first := readFiles(t, dir+"/profile").text
	for _, user := range []int{1235, 0} {
		testtool.WantIn(t, profileByDefault(t, user, func() {}), dir+"/profile-")
	}
	testtool.Want(t, "the first user's files", readFiles(t, dir+"/profile").text, first)
}

func TestALinkPlantedDuringTheWindowIsNotFollowed(t *testing.T) {
	dir := shareTempDir(t)
	testtool.Want(t, "writing", os.WriteFile(dir+"/precious", []byte("mine"), 0o600), nil)
	profileByDefault(t, 0, func() {
		as(t, 1234, func() { testtool.Want(t, "planting", os.Symlink("precious", dir+"/profile.summary.txt"), nil) })
	})
	testtool.Want(t, "the link's target", string(testtool.Must(os.ReadFile(dir+"/precious"))), "mine")
}

func TestAChosenPathThatAnotherUserHasFailsAtOnce(t *testing.T) {
	dir := shareTempDir(t)
	record(t, func() {}, profiler.WithFiles(dir+"/p"))
	as(t, 1234, func() {
		_, err := profiler.NewStepper(profiler.Options{ProfilePath: dir + "/p"}).Step()
		testtool.WantIn(t, fmt.Sprint(err), dir+"/p.summary.txt", "another user")
	})
}
